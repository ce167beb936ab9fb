# Read first by every make in a variant's build, through MAKEFILES. It tells peak-cc which target
# each compiler command is for. It changes no variable of the project's.
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))
# Until they are set below, these tell whose recipe called this make.
_PEAK_CALLER := $(value _PEAK_TARGET) $(value _PEAK_MAKE_DIR)
override _PEAK_TARGET = $@
override _PEAK_MAKE_DIR = $(CURDIR)
export _PEAK_TARGET _PEAK_MAKE_DIR

ifdef _PEAK_OBSERVING
$(if $(filter-out 0,$(MAKELEVEL)),$(file >>$(_PEAK_SLOT)/callers,$(_PEAK_CALLER)),$(file >$(_PEAK_SLOT)/top,$(CURDIR)))
# The project's fragment has a stand-in here, so one that sets these is another.
override _PEAK_OTHER = $(if $(filter 0,$(MAKELEVEL)),$(file >$(_PEAK_SLOT)/other,$(value _peak.file)$(value _peak.self)$(value _peak_self)))
override _PEAK_CC = $(CC)
override _PEAK_CXX = $(CXX)
export _PEAK_OTHER _PEAK_CC _PEAK_CXX
endif
