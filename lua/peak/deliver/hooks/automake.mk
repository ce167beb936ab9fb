# For automake: `make dist` packs the result, and `make distclean` removes .peak-state.
_peak.result = {{name}} $(if $(wildcard $(srcdir)/{{profile}}),{{profile}})
distdir distdir-am: private DISTFILES += $(if $(filter .,$(subdir)),$(_peak.result))
\% distclean-am distcleancheck: _peak.is_due =
\% distclean-generic: .peak-distclean
.peak-distclean: ; @if [ -d .peak-state ]; then find .peak-state -delete; fi
