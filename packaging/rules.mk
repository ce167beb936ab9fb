# Installing and packaging. INSTALL describes the targets.

prefix ?= $(or $(PREFIX),/usr/local)
includedir ?= $(prefix)/include
libdir ?= $(prefix)/lib
mandir ?= $(prefix)/share/man
PEAK_LUA ?= lua5.4

version = $(strip $(file <VERSION))
shell_word = '$(subst ','\'',$1)'
hash := \#
installed_home = $(call shell_word,$(DESTDIR)$(libdir)/peak)
installed_makefile = $(call shell_word,$(DESTDIR)$(includedir)/peak.mk)
installed_manual = $(call shell_word,$(DESTDIR)$(mandir)/man7/peak.7)
# The installed peak.mk names its home, so that must mean the same from every folder.
need_absolute = $(if $(filter /%,$(firstword $(libdir))),,$(error \
  '$(libdir)' is not an absolute path. Give one, as in prefix=$$HOME/.local))
home_line = _peak_home := $(subst $(hash),\$(hash),$(subst $$,$$$$,$(libdir)))/peak
remove_home = rm -rf $(installed_home)/lua $(installed_home)/oa_data $(installed_home)/build
# $(call install_folder,FROM,TO,MODE,TESTS): the files that pass find's TESTS go under the home.
install_folder = find $1 -type f $4 -printf '%P\n' | while read -r file; do \
  install -D -m $3 "$1/$$file" $(installed_home)/$2/"$$file" || exit; done

.PHONY: install uninstall dist deb

$(BUILD)/peak.7: packaging/peak.7.in packaging/manual.lua lua/peak/tune/settings.lua VERSION
	@mkdir -p $(@D)
	LUA_PATH_5_4='lua/?.lua;;' $(PEAK_LUA) packaging/manual.lua $(version) <$< >$@

install: all $(BUILD)/peak.7
	$(need_absolute)
	$(remove_home)
	$(call install_folder,lua,lua,644)
	$(call install_folder,oa_data,oa_data,644,-name '*.txt')
	$(call install_folder,$(BUILD)/bin,build/bin,755,-perm -u+x)
	$(call install_folder,$(BUILD)/bin,build/bin,644,! -perm -u+x)
	install -D -m 644 $(BUILD)/peak.7 $(installed_manual)
	install -D -m 644 peak.mk $(installed_makefile)
	line=$(call shell_word,$(home_line)) awk '/^_peak_home :=/ { $$0 = ENVIRON["line"] } 1' peak.mk >$(installed_makefile)

uninstall:
	$(need_absolute)
	$(remove_home)
	rm -f $(installed_makefile) $(installed_manual)
	[ ! -d $(installed_home) ] || rmdir --ignore-fail-on-non-empty $(installed_home)

dist:
	$(if $(wildcard .git),,$(error make dist packs the last commit, and this is no git checkout. Run it in one))
	@mkdir -p $(BUILD)
	git archive --prefix=peak-$(version)/ --output=$(BUILD)/peak-$(version).tar.gz HEAD

# Built from a copy, because dpkg-buildpackage writes into the source folder and its parent.
deb:
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/source
	cp -R Makefile VERSION peak.mk cbin lua oa_data packaging packaging/debian $(wildcard README.md docs) $(BUILD)/deb/source
	printf 'peak (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' $(version) $(version) \
	  "$$(sed -n 's/^Maintainer: //p' packaging/debian/control)" \
	  "$$(date -R -d "@$${SOURCE_DATE_EPOCH:-$$(date +%s)}")" >$(BUILD)/deb/source/debian/changelog
	cd $(BUILD)/deb/source && env -u MAKEFLAGS -u BUILD -u prefix -u DESTDIR dpkg-buildpackage --build=binary --no-sign
	mv $(BUILD)/deb/peak_$(version)_*.deb $(BUILD)/
	rm -rf $(BUILD)/deb
