.peak-state: export _peak_script = $(_peak.script)
_peak.write = printf '%s\n' "$$_peak_script" >$@/shim/$$$$ && chmod +x $@/shim/$$$$ && mv -f $@/shim/$$$$ $@/shim/run
_peak.link = for name in {{names}}; do ln -sf run $@/shim/$$name; done
_peak.record = printf '*\n%s' '$(subst ',,$(_peak.on))' >$@/.gitignore && touch $@
.peak-state: $(_peak.self) ; @umask a+rx; mkdir -p $@/shim && $(_peak.write) && $(_peak.link) && $(_peak.record)
