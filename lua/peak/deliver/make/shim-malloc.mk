for word; do case $$word in ({{no_program}}) links=;; esac; done
has() { "$$cc" -shared -l$$1 -o /dev/null 2>/dev/null && return
  lacks= warn malloc "lib$$1 cannot be linked here; building without it"; false; }
