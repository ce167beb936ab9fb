/* The Lua of the portable tarball: one static program with luv and LuaFileSystem inside. It finds
 * the libraries that are written in Lua in ../lib, wherever the tarball was unpacked, and ignores
 * LUA_PATH, which a cluster's module system sets for a Lua of its own. */
#include <limits.h>
#include <lua5.4/lauxlib.h>
#include <lua5.4/lua.h>
#include <lua5.4/lualib.h>
#include <stdio.h>
#include <unistd.h>

int luaopen_luv(lua_State *state);
int luaopen_lfs(lua_State *state);

/* It takes the path of this program, luv's and LuaFileSystem's loaders, then the arguments. */
static const char start[] =
    "local self, luv, lfs = ...\n"
    "package.preload.luv, package.preload.lfs = luv, lfs\n"
    "package.searchers = { package.searchers[1], function(name)\n"
    "  local file = self:match('^(.*)/') .. '/../lib/' .. name:gsub('%.', '/') .. '.lua'\n"
    "  local chunk, problem = loadfile(file)\n"
    "  return chunk or problem\n"
    "end }\n"
    "arg = { [0] = select(4, ...), select(5, ...) }\n"
    "assert(loadfile(arg[0]))(select(5, ...))\n";

int main(int argc, char **argv)
{
    char self[PATH_MAX + 1] = "";
    lua_State *state = luaL_newstate();
    if (argc < 2 || !state || readlink("/proc/self/exe", self, PATH_MAX) < 0) {
        fputs("usage: peak-lua SCRIPT [ARGUMENT]...\nIt needs /proc to be mounted.\n", stderr);
        return 2;
    }
    luaL_openlibs(state);
    lua_gc(state, LUA_GCGEN, 0, 0);
    luaL_checkstack(state, argc + 3, NULL);
    luaL_loadstring(state, start);
    lua_pushstring(state, self);
    lua_pushcfunction(state, luaopen_luv);
    lua_pushcfunction(state, luaopen_lfs);
    for (int i = 1; i < argc; i++)
        lua_pushstring(state, argv[i]);
    if (lua_pcall(state, argc + 2, 0, 0) != LUA_OK) {
        fprintf(stderr, "peak-lua: %s\n", lua_tostring(state, -1));
        return 1;
    }
    return 0;
}
