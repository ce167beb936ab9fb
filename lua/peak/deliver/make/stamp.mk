.peak-state: $(_peak.self) ; @umask a+rx; mkdir -p $@; printf '*\n%s' '$(subst ',,$(_peak.on))' >$@/.gitignore; touch $@
