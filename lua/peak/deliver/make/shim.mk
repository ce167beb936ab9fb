# Make variables cannot do all that this build needs, so a shim on PATH stands in for the compiler.
_peak.case = [ "$$word" -ef "$$_peak_source/$(_f)" ] && set -- "$$@" $(peak_flags$1.$(_s));
_peak.own = for word; do $(foreach _s,$(_peak.sets),$(foreach _f,$(_peak.listed),$(_peak.case))) :; done
define _peak.script
#!/bin/sh
cc=$${0##*/} level={{no_level}} inputs= links=1 compiles= lacks=
PATH=$$(printf %s "$$PATH" | sed 's|[^:]*/\.peak-state/shim:||g')
[ "$$cc" != run ] || { cc=$$1; shift; case $$cc in (*ccache|*distcc) cc=$$1; shift;; esac; }
for word; do case $$word in ({{debug}}) exec "$$cc" "$$@";; (-O*) level=$$word;;
  ({{sources}}) inputs=1 compiles=1;;
  (-[cSE]) links=;; (-|[!-]*) inputs=1;; esac; done
case $$inputs,$$links,$$compiles,$$level in (,*|1,,,*|*,1,none{{debug_levels}}) exec "$$cc" "$$@";; esac
is() { case $$(LC_ALL=C "$$1" -### 2>&1 | grep -oE '\w+ version [0-9.]+|Target: \w+' | LC_ALL=C sort | xargs). in
  ("Target: $$5 $$2 $$3 $$4."*) ;; (*) false;; esac; }
warn() { (set -C; : >"$${0%/*}/warned.$$1.$$_peak_run") 2>/dev/null && echo "peak: $$lacks$$2" >&2; }
{{levers}}
{{blocks}}
warn cc "{{warn}}, not for $$cc; building untuned"; exec "$$cc" "$$@"
endef
ifneq ($(_peak.on),)
export _peak_run := $(or $(value _peak_run),$(shell echo $$PPID.$$(date +%s)))#
override export PATH := $(CURDIR)/.peak-state/shim:$(value PATH)#
# A compiler that the shim's names miss is run through it. Make expands GPATH once, after the last makefile.
_peak.run := $(shell pwd -P | sed 's/[^[:alnum:]_./+-]/\\&/g; s|$$|/.peak-state/shim/run|')#
_peak.wrap = $(eval _peak.$1 := $$($1))$(eval override $1 = $$(if $$(realpath .peak-state),$$(_peak.run)) $$(_peak.$1))
GPATH += $(foreach _v,{{variables}},$(if $(value $(_v)),$(if $(filter {{names}} %/run,$($(_v))),,$(call _peak.wrap,$(_v)))))
endif
