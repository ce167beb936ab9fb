# GCC reads only NAME.gcda. Whatever deletes such copies also deletes the target that makes them again.
_peak.copies{{tag}} := .peak-state/profile/{{id}}/peak-copies.gcda#
_peak.copy = for f in $1/*.counts; do cat "$$f" >"$(@D)/$$(basename "$$f" .counts).gcda" || exit; done
.PHONY: $(filter-out $(wildcard $(_peak.copies{{tag}})),$(_peak.copies{{tag}}))
.peak-state: | $(_peak.copies{{tag}})
\%{{tag}}.gcda $(_peak.copies{{tag}}): ; @umask a+rx; mkdir -p $(@D); $(call _peak.copy,$(_peak.folder{{tag}})); touch $@
