-- Opens a report in headless Chromium and returns what the browser made of it. The report has no
-- script, so a host page lays it out in frames of two widths, light and dark, and looks into them.
local json = require("dkjson")
local shell = require("support.shell")
local xml = require("pl.xml")

local HOST = [[
<!DOCTYPE html><meta charset="utf-8">
<iframe src=".peak/report.html" style="width: 1000px; color-scheme: light"></iframe>
<iframe src=".peak/report.html" style="width: 360px; color-scheme: dark"></iframe>
<output></output>
<script>
const luminance = (colour) => {
  const [r, g, b] = colour.match(/\d+/g).map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
};
const look = ({ contentWindow: view, contentDocument: page }) => {
  const all = (selector) => [...page.querySelectorAll(selector)];
  const background = luminance(view.getComputedStyle(page.body).backgroundColor);
  const contrast = (element) => {
    const ink = luminance(view.getComputedStyle(element).color);
    return (Math.max(ink, background) + 0.05) / (Math.min(ink, background) + 0.05);
  };
  return {
    background,
    contrast: Math.min(...all("body *").map(contrast)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    active: all("script, img, link, iframe, object, [src], [href], [onerror]").length,
    sections: Object.fromEntries(all("section").map((s) => [s.id, s.innerText])),
    headline: page.querySelector(".headline").textContent,
    commands: all(".reproduce").map((pre) => pre.textContent),
    bars: all("#workloads rect").map((r) => ({ tone: r.classList[0], width: r.getBoundingClientRect().width })),
    dots: all("#history circle").length,
  };
};
onload = () => {
  document.querySelector("output").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(look));
};
</script>
]]

local FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
  .. "--disable-component-update --disable-sync --allow-file-access-from-files"

-- Returns the wide, light view and the narrow, dark one.
return function(p)
  p:write("host.html", HOST)
  local sandbox = require("luv").getuid() == 0 and "--no-sandbox" or ""
  local address = shell.quote("file://" .. p.dir .. "/host.html")
  local dom =
    p:must(("chromium %s %s --user-data-dir=../chromium --dump-dom %s"):format(FLAGS, sandbox, address)).stdout
  local views = json.decode(xml.xml_unescape((assert(dom:match("<output>(.+)</output>"), dom):gsub("&nbsp;", " "))))
  return views[1], views[2]
end
