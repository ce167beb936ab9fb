# peak, a compiler-flag tuner. Set PEAK_RUN, include this file and run `make peak-tune`.
# `make peak-help` lists the settings and targets.
#
# This file is a guest. It runs nothing while it is read, and leaves the host's default goal,
# MAKEFILE_LIST and environment as they were. Recipes follow `;` because the host may have set
# .RECIPEPREFIX.
ifeq ($(origin _peak_file),undefined)
_peak_host_goal := $(.DEFAULT_GOAL)
_peak_space := $(subst x, ,x)

# MAKEFILE_LIST does not quote spaces: this file's name is the shortest tail of it that exists.
_peak_exists = $(wildcard $(subst [,\[,$(subst $(_peak_space),\ ,$1)))
_peak_tail = $(if $(and $1,$(if $(call _peak_exists,$2),,x)),$(call _peak_tail,$(wordlist \
  2,$(words $1),x $1),$(strip $(lastword $1) $2)),$2)
_peak_file := $(call _peak_tail,$(wordlist 2,$(words $(MAKEFILE_LIST)),x $(MAKEFILE_LIST)),$(lastword $(MAKEFILE_LIST)))

# The folder that holds lua/ and cbin/.
_peak_home := $(subst peak.mk|,.,$(_peak_file)|)

# `+` hands over the jobserver, but would also run the recipe under -n, -q and -t.
_peak_letters = $(filter-out --%,$(firstword -$(MAKEFLAGS)))
_peak_prefix = $(if $(filter 1,$(V)),,@)$(if $(strip $(foreach o,n q t,$(findstring $o,$(_peak_letters)))),,+)
_peak_quote = '$(subst ','\'',$1)'
_peak_given_lua = $(strip $(if $(filter undefined,$(origin PEAK_LUA)),,$(patsubst ~/%,$(HOME)/%,$(PEAK_LUA))))
# The portable tarball has its own. main.lua checks the version of whichever is found.
_peak_luas = $(if $(_peak_given_lua),$(call _peak_quote,$(_peak_given_lua)),$(call \
  _peak_quote,$(_peak_home)/build/bin/peak-lua) lua5.4 lua54 lua-5.4 lua)
_peak_recipe = $(_peak_prefix)for lua in $(_peak_luas); do if command -v "$$lua" >/dev/null; then \
  exec "$$lua" $(call _peak_quote,$(_peak_home)/lua/main.lua) $(call _peak_quote,$@); fi; done; \
  echo "peak: "$(call _peak_quote,$(or $(_peak_given_lua),Lua 5.4))" is missing. Install the package lua5.4, set \
  PEAK_LUA to a Lua 5.4 interpreter, or use the portable tarball that INSTALL describes." >&2; exit 2

# The fragment takes any other word for no.
ifneq ($(origin PEAK_TUNED),undefined)
$(if $(filter-out y% Y% t% T% 1 o% O% n% N% f% F% 0,$(PEAK_TUNED)),$(error peak: PEAK_TUNED cannot be \
  '$(PEAK_TUNED)'. Give yes or no))
endif

_peak_targets := $(addprefix peak-,tune refresh compare verify sections consistency report list help clean)
.PHONY: $(_peak_targets) _peak_always
$(_peak_targets): ; $(_peak_recipe)
peak-build-%: _peak_always ; $(_peak_recipe)
_peak_always: ;

# Settings travel in the environment, so that quotes and newlines in them stay text.
$(_peak_targets) peak-build-%: export _PEAK_SETTINGS = $(foreach _peak_name,$(filter \
  PEAK_%,$(.VARIABLES)),<peak-setting $(_peak_name) $(origin $(_peak_name))>$($(_peak_name))<peak-typed \
  $(flavor $(_peak_name))>$(value $(_peak_name)))
$(_peak_targets) peak-build-%: export _PEAK_MAKEFILES = $(wordlist 1,200,$(filter-out %.d,$(MAKEFILE_LIST)))
$(_peak_targets) peak-build-%: export _PEAK_MAKE = $(MAKE)
$(_peak_targets) peak-build-%: export _PEAK_HOST_GOAL = $(.DEFAULT_GOAL)
$(_peak_targets) peak-build-%: export _PEAK_FILE = $(_peak_file)
$(_peak_targets) peak-build-%: override SHELL := /bin/sh
$(_peak_targets) peak-build-%: override .SHELLFLAGS := -c

unexport _peak_host_goal _peak_space _peak_exists _peak_tail _peak_file _peak_home _peak_letters \
  _peak_prefix _peak_quote _peak_given_lua _peak_luas _peak_recipe _peak_targets
.DEFAULT_GOAL := $(_peak_host_goal)
endif
MAKEFILE_LIST := $(strip $(subst |,,$(subst $(_peak_file)|,,$(MAKEFILE_LIST)|)))
