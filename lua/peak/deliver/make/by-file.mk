_peak.path = $(realpath $(firstword $(filter {{sources}},$< $^)))#
{{names}}
_peak.own = $(foreach _s,$(_peak.sets),$(if $(filter $(_peak.listed),$(_peak.name)),$(peak_flags$1.$(_s))))
