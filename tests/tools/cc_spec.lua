-- What peak-cc sends to another machine, and what it believes of the answer.
local project = require("support.project")
local shell = require("support.shell")

describe("peak-cc with a launcher", function()
  after_each(project.remove_all)

  for _, case in ipairs({
    { "takes an object with the local compiler's stamp", flags = "-O2", there = "", sent = true },
    { "reads the stamp of a 32-bit object", flags = "-m32", there = "", sent = true },
    { "halts at an object without the stamp", flags = "-O2", there = "-fno-ident", sent = true, halted = true },
    { "keeps a compile for this CPU here", flags = "-march=native", there = "" },
    { "keeps a compile for link-time optimisation here", flags = "-flto=auto", there = "" },
  }) do
    it(case[1], function()
      local p = project.new({
        ["a.c"] = "int a;",
        ["slot/plan"] = "",
        launch = '#!/bin/sh\ntouch sent; exec "$@" ' .. case.there,
      })
      p:must(("mkdir shims && %s/build/bin/peak-cc --shims=shims"):format(shell.quote(shell.root)))
      p:must('cc=$(command -v cc); mkdir -p "probes/c${cc%/*}" && cc -c a.c -o "probes/c$cc.o"')
      local settings = "_PEAK_TREE=$PWD _PEAK_SLOT=slot _PEAK_TARGET=x _PEAK_LAUNCHER=$PWD/launch _PEAK_PROBES=probes"
      p:must(("%s shims/cc %s -c a.c && readelf -p .comment a.o | grep -q GCC"):format(settings, case.flags))
      assert.same({ case.sent == true, case.halted == true }, { p:exists("sent"), p:exists("probes/halt") })
    end)
  end
end)
