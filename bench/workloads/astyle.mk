# Artistic Style keeps its Makefile in a folder for each compiler.
.PHONY: astyle clean
astyle clean:
	$(MAKE) -C build/gcc $@
