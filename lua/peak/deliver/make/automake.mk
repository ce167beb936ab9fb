# For automake: `make dist` packs the result, and `make distclean` removes .peak-state.
_peak.result = {{name}} $(if $(wildcard $(srcdir)/{{profile}}),{{profile}})
distdir distdir-am: private DISTFILES += $(if $(filter .,$(subdir)),$(_peak.result))
\% distclean-generic: .peak-distclean
.peak-distclean: .peak-empty ; @rmdir .peak-state/shim .peak-state/profile/* .peak-state/profile .peak-state 2>&- || :
.peak-empty: ; @rm -f .peak-state/.gitignore .peak-state/shim/* .peak-state/profile/*/*
