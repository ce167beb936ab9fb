-- Assertions whose failures show the text in question.
local expect = {}

function expect.contains(text, ...)
  for _, wanted in ipairs({ ... }) do
    if not text:find(wanted, 1, true) then
      error(("expected to find '%s' in:\n%s"):format(wanted, text), 2)
    end
  end
end

function expect.lacks(text, unwanted)
  if text:find(unwanted, 1, true) then
    error(("did not expect '%s' in:\n%s"):format(unwanted, text), 2)
  end
end

-- The command failed with a message of peak's own that has all the phrases.
function expect.refusal(result, ...)
  if result.status == 0 then
    error("expected a failure, but got:\n" .. result.output, 2)
  end
  expect.lacks(result.stderr, "internal error")
  expect.contains(result.stderr, ...)
end

return expect
