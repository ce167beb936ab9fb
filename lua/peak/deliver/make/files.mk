# A line peak_flags.A,B is added for the sources A and B.
_peak.comma := ,#
_peak.sets = $(sort $(patsubst peak_flags$1.%,%,$(filter peak_flags$1.%,$(.VARIABLES))))
_peak.listed = $(subst $(_peak.comma), ,$(_s))
