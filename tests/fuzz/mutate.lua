-- Seeded damage to text, for the property tests.
local PIECES = { "\0", "\n", "\r\n", "\\", "\\\n", "'", '"', " ", "#", "$", "%", "-", "--", " -- ", "=", ":=", "\255" }
for piece in ("{ } [ ] , null true 1e999 -1 0 .5 -f -C -j --file --eval= peak_flags. $(peak_native)"):gmatch("%S+") do
  PIECES[#PIECES + 1] = piece
end

return function(original)
  local text = original
  for _ = 1, math.random(3) do
    local at, from = math.random(#text + 1), math.random(#original + 1)
    local inserted = ({
      "",
      PIECES[math.random(#PIECES)],
      string.char(math.random(0, 255)),
      original:sub(from, from + math.random(30)),
    })[math.random(4)]
    text = text:sub(1, at - 1) .. inserted .. text:sub(at + ({ 0, 1, math.random(12) })[math.random(3)])
  end
  return text
end
