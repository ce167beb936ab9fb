std = "lua54"
max_line_length = 120
files["tests"] = { std = "+busted", max_line_length = 160 } -- fixtures hold whole lines of make and C
exclude_files = { "build" }
