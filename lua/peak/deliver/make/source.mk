export _peak_source{{depth}} := $(or $(value _peak_source{{depth}}),$(realpath $(dir $(_peak.self)){{up}}))#
