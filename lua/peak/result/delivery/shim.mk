ifneq ($(_peak_state),)
{{profile}}
# No make variable reaches the end of every command here, so a script stands in for the compiler.
define _peak_script
#!/bin/sh
cc=$${0##*/} here=$${0%/*} level={{unoptimised}} sources=
[ "$$cc" != run ] || { cc=$$1; shift; case $$cc in (*ccache|*distcc) cc=$$1; shift;; esac; }
while case $$PATH in (*"$$here":*) ;; (*) false;; esac; do PATH=$${PATH%%"$$here":*}$${PATH#*"$$here":}; done
for word; do case $$word in (-O*) level=$$word;; ({{debug_case}}) exec "$$cc" "$$@";; (*.[cC]|*.cc|*.c[px+][px+]) sources=1;; esac; done
case $$sources$$level in ({{debug_levels}}) exec "$$cc" "$$@";; esac
case $$(LC_ALL=C "$$cc" -v 2>&1) in (*"Target: $(peak_target)-"*"$(peak_compiler)."*|*"$(peak_compiler)."*"Target: $(peak_target)-"*) ;; (*)
  mkdir "$$here/../warned" 2>/dev/null && echo "peak: the flags were tuned for $(peak_compiler), not for this compiler; building untuned" >&2
  exec "$$cc" "$$@";; esac
for word; do $(foreach _peak_f,$(_peak_files),[ "$$word" -ef "$$_peak_top/$(_peak_f)" ] && exec "$$cc" "$$@" $(_peak_use) $(peak_flags) $(peak_flags.$(_peak_f));) :; done
exec "$$cc" "$$@" $(_peak_use) $(peak_flags)
endef
ifneq ($(file <$(_peak_dir)/shim/script),$(_peak_script))
_peak_fresh := $(shell mkdir -p $(_peak_dir)/shim)$(file >$(_peak_dir)/shim/script,$(_peak_script))$(shell \
  cd $(_peak_dir)/shim && chmod +x script && for name in {{names}} run; do ln -sf script $$name; done)
endif
export PATH := $(_peak_dir)/shim:$(PATH)
# A compiler that the shim's names miss is run through it. Make expands GPATH once, after the last makefile.
GPATH += $(foreach _peak_v,CC CXX,$(if $(filter {{names}} %/shim/run,$($(_peak_v))),,$(if $($(_peak_v)),$(eval \
  override $(_peak_v) := $(_peak_dir)/shim/run $$($(_peak_v))))))
endif
