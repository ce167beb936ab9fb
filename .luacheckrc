std = "lua54"
max_line_length = 120
files["tests"] = { std = "+busted" }
exclude_files = { "build" }
