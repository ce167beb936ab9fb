# Installing and packaging. INSTALL describes the targets.

prefix ?= $(or $(PREFIX),/usr/local)
includedir ?= $(prefix)/include
libdir ?= $(prefix)/lib
mandir ?= $(prefix)/share/man
PEAK_LUA ?= $(firstword $(shell for name in lua5.4 lua54 lua-5.4 lua; do command -v $$name; done) lua5.4)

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
install_folder = find $1 -type f $4 | while read -r file; do file=$${file$(hash)"$1/"}; \
  install -D -m $3 "$1/$$file" $(installed_home)/$2/"$$file" || exit; done

.PHONY: install uninstall dist portable deb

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
	[ ! -d $(installed_home) ] || [ -n "$$(ls -A $(installed_home))" ] || rmdir $(installed_home)

dist:
	$(if $(wildcard .git),,$(error make dist packs the last commit, and this is no git checkout. Run it in one))
	@mkdir -p $(BUILD)
	git archive --prefix=peak-$(version)/ --output=$(BUILD)/peak-$(version).tar.gz HEAD

# The portable tarball needs nothing of the machine that it is unpacked on, so its programs are static.
# The linker warns that luv's host and user look-ups would need glibc's shared libraries; peak makes none.
portable_name = peak-$(version)-$(shell uname -m)
portable_home = $(BUILD)/portable/$(portable_name)
static_tools := $(patsubst $(BUILD)/bin/%,$(BUILD)/static/%,$(tools)) $(BUILD)/static/peak-lua
# $(call lua_library,NAME): the file that holds that module.
lua_library = "$$($(PEAK_LUA) -e 'print((assert(package.searchpath("$1", package.path))))')"

$(BUILD)/static/%: $(BUILD)/obj/%.o $(BUILD)/obj/libpeak.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s $^ $(GSL_LIBS) $(LDLIBS) -lz -lm -o $@

$(BUILD)/static/peak-lua: packaging/peak-lua.c
	@mkdir -p $(@D)
	$(CC) $(required_flags) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -static -s $< \
	  -llua5.4-luv -llua5.4-filesystem -llua5.4 -luv_a -lm -o $@ 2>$@.log || { cat $@.log; \
	  echo 'make portable needs the packages liblua5.4-dev lua-luv-dev lua-filesystem-dev libuv1-dev.'; exit 1; } >&2

portable: all $(static_tools)
	rm -rf $(BUILD)/portable
	mkdir -p $(portable_home)/build/bin $(portable_home)/build/lib/pl
	cp -R peak.mk VERSION README.md INSTALL docs lua oa_data $(portable_home)
	cp $(static_tools) $(wildcard $(BUILD)/bin/*.so $(BUILD)/bin/*.o) $(portable_home)/build/bin
	cp $(call lua_library,dkjson) $(portable_home)/build/lib
	cp "$$(dirname $(call lua_library,pl.path))"/*.lua $(portable_home)/build/lib/pl
	mkdir $(portable_home)/licenses
	for name in lua5.4 lua-luv lua-filesystem lua-dkjson lua-penlight libuv1-dev libgsl-dev libelf-dev libxxhash-dev \
	  zlib1g-dev libc6-dev; do [ ! -e /usr/share/doc/$$name/copyright ] || \
	  cp /usr/share/doc/$$name/copyright $(portable_home)/licenses/$$name; done
	chmod -R a+rX $(portable_home)
	tar -C $(BUILD)/portable --owner=0 --group=0 -czf $(BUILD)/$(portable_name).tar.gz $(portable_name)
	rm -rf $(BUILD)/portable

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
