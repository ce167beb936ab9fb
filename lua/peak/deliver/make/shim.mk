# No make variable reaches the end of every command here, so a shim on PATH stands in for the compiler.
_peak.case = [ "$$word" -ef "$$_peak_source/$1" ] && set -- "$$@" $(peak_flags.$(_s));
define _peak.script
#!/bin/sh
cc=$${0##*/} level={{no_level}} links=1 compiles= PATH=$$(printf %s "$$PATH" | sed 's|[^:]*/\.peak-state/shim:||g')
[ "$$cc" != run ] || { cc=$$1; shift; case $$cc in (*ccache|*distcc) cc=$$1; shift;; esac; }
for word; do case $$word in ({{debug}}) exec "$$cc" "$$@";;
  (-O*) level=$$word;; (-[cSE]) links=;; ({{sources}}) compiles=1;; esac; done
case $$links,$$compiles,$$level in (,,*|*,1,none{{debug_levels}}) exec "$$cc" "$$@";; esac
said=$$(LC_ALL=C "$$cc" -### 2>&1 | grep -oE '{{identity}}' | LC_ALL=C sort | xargs)
if [ "$$said" != "Target: $(lastword $(peak_compiler)) $(wordlist 1,3,$(peak_compiler))" ]; then
  (set -C; : >"$${0%/*}/warned.$$_peak_run") 2>/dev/null && echo "$(_peak.warn)" >&2
  exec "$$cc" "$$@"
fi
set -- "$$@" {{words}}
for word; do $(foreach _s,$(_peak.sets),$(foreach _f,$(_peak.listed),$(call _peak.case,$(_f)))) :; done
exec "$$cc" "$$@"
endef
_peak.warn = peak: the flags are for $(strip $(peak_compiler)), not for $$cc; building untuned
ifneq ($(_peak.on),)
export _peak_run := $(or $(value _peak_run),$(shell echo $$PPID.$$(date +%s)))#
override export PATH := $(CURDIR)/.peak-state/shim:$(value PATH)#
# A compiler that the shim's names miss is run through it. Make expands GPATH once, after the last makefile.
_peak.run := $(shell pwd -P | sed 's/[^[:alnum:]_./+-]/\\&/g; s|$$|/.peak-state/shim/run|')#
_peak.wrap = $(eval _peak.$1 := $$($1))$(eval override $1 = $$(if $$(realpath .peak-state),$$(_peak.run)) $$(_peak.$1))
GPATH += $(foreach _v,CC CXX,$(if $(value $(_v)),$(if $(filter {{names}} %/run,$($(_v))),,$(call _peak.wrap,$(_v)))))
endif
