-- The report's figures. Horizontal positions are percentages and there is no viewBox, so a figure
-- takes any width while its text and marks keep their size.
local html = require("peak.report.html")

local chart = {}

local tag = html.tag

---@class peak.Gain as in result.json
---@field speedup number?
---@field interval number[]?
---@field pairs integer?

---@class peak.Axis
---@field low number
---@field high number
---@field ticks number[]

---An axis that covers both ends with at most `most` steps of 1, 2 or 5 times a power of ten.
---@param low number
---@param high number above `low`
---@param most integer
---@return peak.Axis
local function axis(low, high, most)
  local least = (high - low) / most
  local power = 10 ^ math.floor(math.log(least, 10))
  local step = power * (least <= power and 1 or least <= 2 * power and 2 or least <= 5 * power and 5 or 10)
  local ticks = {}
  for i = math.floor(low / step), math.ceil(high / step) do
    ticks[#ticks + 1] = i * step
  end
  return { low = ticks[1], high = ticks[#ticks], ticks = ticks }
end

---@param scale peak.Axis
---@param value number
---@return number # from 0 to 1
local function fraction(scale, value)
  return math.max(0, math.min(1, (value - scale.low) / (scale.high - scale.low)))
end

---@param share number
---@return string
local function across(share)
  return ("%.2f%%"):format(100 * share)
end

---@param speedup number
---@return number
local function percent(speedup)
  return math.min(100 * (speedup - 1), 1e9)
end

---@param value number
---@return string
local function percent_label(value)
  return value == 0 and "0" or ("%+g%%"):format(value)
end

---@param class string
---@param height integer
---@param label string what a screen reader says
---@param marks peak.Content
---@return peak.Markup
local function figure(class, height, label, marks)
  return tag("svg." .. class, marks, { width = "100%", height = height, role = "img", ["aria-label"] = label })
end

---@param class string
---@param x1 number fraction of the width
---@param y1 number|string
---@param x2 number
---@param y2 number|string
---@return peak.Markup
local function line(class, x1, y1, x2, y2)
  return tag("line." .. class, nil, { x1 = across(x1), y1 = y1, x2 = across(x2), y2 = y2 })
end

---One scale for several gains. A very wide interval is cut off so as not to flatten the rest.
---@param gains peak.Gain[]
---@return peak.Axis
function chart.gain_axis(gains)
  local low, high, reach = 0.0, 1.0, 10.0
  for _, gain in ipairs(gains) do
    reach = math.max(reach, 2 * math.abs(percent(gain.speedup or 1)))
  end
  for _, gain in ipairs(gains) do
    local ends = gain.speedup and gain.interval or { 1, 1 }
    low = math.min(low, math.max(-reach, percent(ends[1])))
    high = math.max(high, math.min(reach, percent(ends[2])))
  end
  local scale = axis(low, high, 3)
  -- A loss of a few percent does not need a whole step to itself.
  if low < 0 and low > scale.low / 2 then
    scale.low = 1.5 * low
    table.remove(scale.ticks, 1)
  end
  return scale
end

---@param scale peak.Axis
---@return peak.Markup # the labels that head a column of `chart.gain`
function chart.gain_labels(scale)
  local labels = {}
  for i, tick in ipairs(scale.ticks) do
    labels[i] = tag("text.middle", percent_label(tick), { x = across(fraction(scale, tick)), y = 12 })
  end
  return figure("scale", 16, "scale of the gains", labels)
end

---A bar from no change to the estimate, with a whisker for the interval. A cut end has no cap.
---@param scale peak.Axis
---@param gain peak.Gain
---@param label string
---@return peak.Markup
function chart.gain(scale, gain, label)
  local marks, zero = {}, fraction(scale, 0)
  for i, tick in ipairs(scale.ticks) do
    marks[i] = line(tick == 0 and "zero" or "grid", fraction(scale, tick), 0, fraction(scale, tick), 24)
  end
  if gain.speedup and gain.pairs > 0 then
    local low, high = table.unpack(assert(gain.interval))
    local tone = low > 1 and "better" or high < 1 and "worse" or "unclear"
    local at, from, to =
      fraction(scale, percent(gain.speedup)), fraction(scale, percent(low)), fraction(scale, percent(high))
    marks[#marks + 1] = {
      tag(
        "rect." .. tone,
        nil,
        { x = across(math.min(zero, at)), y = 5, width = across(math.abs(at - zero)), height = 14 }
      ),
      line("whisker", from, 12, to, 12),
      percent(low) >= scale.low and line("whisker", from, 8, from, 16),
      percent(high) <= scale.high and line("whisker", to, 8, to, 16),
    }
  end
  return figure("gain", 24, label, marks)
end

---@param share number from 0 to 1
---@return peak.Markup
function chart.share(share)
  return figure("share", 10, across(share), {
    tag("rect.track", nil, { width = "100%", height = 10, rx = 2 }),
    tag("rect.plain", nil, { width = across(math.min(share, 1)), height = 10, rx = 2 }),
  })
end

---@class peak.Milestone
---@field seconds number
---@field speedup number
---@field flags string

---The best gain as a staircase over time.
---@param leads peak.Milestone[]
---@param seconds number where the time axis ends
---@param confirmed number? speed-up, drawn as a dashed line
---@return peak.Markup
function chart.history(leads, seconds, confirmed)
  local bottom, top = 190, 10
  local low, high = math.min(0, percent(confirmed or 1)), math.max(1, percent(confirmed or 1))
  for _, lead in ipairs(leads) do
    low, high = math.min(low, percent(lead.speedup)), math.max(high, percent(lead.speedup))
  end
  local unit, unit_s = "s", 1
  if seconds > 300 then
    unit, unit_s = " min", 60
  end
  local gains, times = axis(low, high, 5), axis(0, math.max(1, seconds / unit_s), 5)
  times.high = math.max(1, seconds / unit_s)
  ---@param value number
  ---@return string
  local function height_of(value)
    return ("%.1f"):format(bottom - (bottom - top) * fraction(gains, value))
  end

  local marks, dots = {}, {}
  for _, tick in ipairs(gains.ticks) do
    marks[#marks + 1] = {
      line(tick == 0 and "zero" or "grid", 0, height_of(tick), 1, height_of(tick)),
      tag("text.end", percent_label(tick), { x = -8, y = height_of(tick), dy = 4 }),
    }
  end
  for _, tick in ipairs(times.ticks) do
    local place = { x = across(fraction(times, tick)), y = bottom + 20 }
    marks[#marks + 1] = tick <= times.high and tag("text.middle", ("%g%s"):format(tick, unit), place) or nil
  end
  local x, y = 0.0, height_of(0)
  for i, lead in ipairs(leads) do
    local next_x, next_y = fraction(times, lead.seconds / unit_s), height_of(percent(lead.speedup))
    marks[#marks + 1] = { line("step", x, y, next_x, y), line("step", next_x, y, next_x, next_y) }
    x, y = next_x, next_y
    local tip = ("%+.1f%% after %.0f s: %s"):format(percent(lead.speedup), lead.seconds, lead.flags)
    dots[i] = tag("circle.plain", tag("title", tip), { cx = across(x), cy = y, r = 4 })
  end
  marks[#marks + 1] = line("step", x, y, 1, y)
  marks[#marks + 1] = confirmed
    and line("confirmed", 0, height_of(percent(confirmed)), 1, height_of(percent(confirmed)))
  return tag("figure", figure("history", bottom + 28, "best gain so far against time", { marks, dots }))
end

---A histogram around zero, four deviations to each side; the outer bars also hold what lies beyond.
---@param errors number[] log ratios
---@param deviation number above 0
---@return peak.Markup
function chart.spread(errors, deviation)
  local bins, bottom, reach = 33, 90, math.min(400 * deviation, 1e9)
  local scale, counts, most, marks = { low = -reach, high = reach, ticks = {} }, {}, 1, {}
  for _, value in ipairs(errors) do
    local bin = math.min(bins - 1, math.floor(bins * fraction(scale, 100 * value)))
    counts[bin] = (counts[bin] or 0) + 1
    most = math.max(most, counts[bin])
  end
  for bin = 0, bins - 1 do
    local height = math.ceil((bottom - 4) * (counts[bin] or 0) / most)
    local place = { x = across((bin + 0.08) / bins), y = bottom - height, width = across(0.84 / bins), height = height }
    marks[#marks + 1] = counts[bin] and tag("rect.plain", tag("title", counts[bin] .. " pairs"), place)
  end
  for _, tick in ipairs(axis(-reach, reach, 7).ticks) do
    local place = { x = across(fraction(scale, tick)), y = bottom + 18 }
    marks[#marks + 1] = math.abs(tick) <= reach and tag("text.middle", percent_label(tick), place) or nil
  end
  marks[#marks + 1] = line("zero", 0, bottom, 1, bottom)
  return tag("figure", figure("spread", bottom + 24, "how far single pairs lie from their mean", marks))
end

return chart
