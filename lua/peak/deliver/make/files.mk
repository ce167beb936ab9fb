# A line peak_flags.A,B is added for the sources A and B.
_peak.comma := ,#
_peak.sets = $(sort $(patsubst peak_flags.%,%,$(filter peak_flags.%,$(.VARIABLES))))
_peak.listed = $(subst $(_peak.comma), ,$(_s))
