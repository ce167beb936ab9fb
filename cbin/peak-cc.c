/* Stands in for the compiler in peak's builds. It hands each command to the variant's wrapper, and
 * when that calls the compiler, takes the object from the cache if it is there and logs the
 * command. */
#include "compile.h"
#include "lto.h"
#include "plan.h"
#include "shim.h"
#include "split.h"
#include "tool.h"
#include "toolchain.h"
#include "wrapper.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static const char usage[] =
    "usage: peak-cc --shims FOLDER\n"
    "Fills FOLDER with links to this program, one for each compiler on PATH. Called through such\n"
    "a link, it runs that compiler as these variables direct:\n"
    "  _PEAK_SLOT    folder with the file `plan` and perhaps the wrapper, `wrapper/run`; gets "
    "`log`\n"
    "  _PEAK_RESULT_DIR  folder of the result whose wrapper's additions are logged as such\n"
    "  _PEAK_TREE    the tree being built; output elsewhere is refused, TMPDIR and /tmp/* aside\n"
    "  _PEAK_CACHE   folder of the cache of objects and links (none)\n"
    "  _PEAK_COMPILE_S, _PEAK_LINK_S, _PEAK_DEADLINE_S (on the monotonic clock)\n"
    "                when to stop the compiler and exit with status 124 (never)\n"
    "  _PEAK_LAUNCHER  absolute path of distcc, which gets the first try at a single compile "
    "(none)\n"
    "  _PEAK_HOSTS   its DISTCC_HOSTS\n"
    "  _PEAK_PROBES  folder of local objects, whose version stamp its objects must bear\n"
    "  _PEAK_LEFT_OUT  paths of compilers whose commands are left alone (none)\n"
    "  _PEAK_TARGET  the make target; without one, the command is a probe and is left alone\n";

/* Whether `output`, which is outside the tree, is a scratch file and so nothing of the user's. */
static bool is_scratch(const char *output)
{
    const char *folder = setting("TMPDIR");
    return starts_with(output, "/dev/") || (folder && starts_with(output, folder)) ||
           (starts_with(output, "/tmp/") && !strchr(output + strlen("/tmp/"), '/'));
}

/* Compiles one source of a command that has several, and adds its outcome to the command's. */
static void compile_part(struct record *whole, size_t index, const char *object,
                         const struct plan *plan, const char *tree)
{
    struct words arguments = split_compile(whole->command, index, object), line = {0}, cold = {0};
    struct command command = command_parse(arguments.items, arguments.count);
    char *output = path_in_tree(tree, object);
    struct record part = {.command = &command,
                          .compiler = whole->compiler,
                          .output = output,
                          .messages = whole->messages};
    words_add(&part.sources, whole->sources.items[index]);
    plan_add_for(plan, "cold", part.sources.items[0], &cold);
    /* What is added for the linker alone must not make the object look new to the cache. */
    for (size_t i = 0; cold.count == 0 && i < whole->added.count; i++)
        if (!starts_with(whole->added.items[i], "-Wl,"))
            words_add(&part.added, whole->added.items[i]);
    if (!whole->why)
        plan_add_for(plan, "source", part.sources.items[0], &part.added);
    split_keep_name(whole->command, index, &part.added);
    words_add(&line, part.compiler);
    words_add_all(&line, &arguments);
    words_add_all(&line, &part.added);
    compile(&part, &line, tree);
    whole->messages = part.messages;
    whole->status = part.status;
    whole->cached &= part.cached;
    whole->parts[whole->part_count++].compile_ns = part.compile_ns;

    words_free(&line);
    words_free(&arguments);
    words_free(&cold);
    words_free(&part.sources);
    words_free(&part.added);
    command_free(&command);
    free(output);
}

/* Runs the command with these arguments, and the record's added flags last. */
static void run_command(struct record *record, char **arguments, const struct plan *plan,
                        const char *tree)
{
    struct words line = {0};
    bool links = record->command->kind == LINK;
    words_add(&line, record->compiler);
    if (links)
        plan_add(plan, "padding", &line);
    /* Symbols let the profile name the hot files, and do not change what is loaded. */
    bool keep_symbols = links && setting("_PEAK_KEEP_SYMBOLS");
    /* A link that optimises must be free to say that files disagree on a type. */
    bool show_mismatches = false, unsilenced = false;
    for (size_t i = 0; links && i < record->added.count; i++)
        show_mismatches |= option_has(record->added.items[i], "RELINKS_WHOLE");
    for (; *arguments; arguments++) {
        if (show_mismatches && option_has(*arguments, "HIDES_MISMATCH"))
            unsilenced = true;
        else if (!(keep_symbols && option_has(*arguments, "STRIPS")))
            words_add(&line, *arguments);
    }
    words_add_all(&line, &record->added);
    if (unsilenced)
        words_add(&line, "-Wno-error");
    compile(record, &line, tree);
    words_free(&line);
}

/* Does the work of a command with several sources a source at a time, so that each is cached. */
static void run_in_parts(struct record *record, const struct words *objects,
                         const struct plan *plan, const char *slot, const char *tree)
{
    record->parts = allocate(objects->count, sizeof *record->parts);
    record->cached = true;
    for (size_t i = 0; i < record->sources.count && record->status == 0; i++)
        compile_part(record, i, objects->items[i], plan, tree);
    bool links = record->command->kind == LINK, cached = record->cached;
    if (links && record->status == 0) {
        const struct command *whole = record->command;
        struct words arguments = split_link(whole, objects);
        struct command link = command_parse(arguments.items, arguments.count);
        record->command = &link;
        run_command(record, arguments.items, plan, tree);
        record->command = whole;
        command_free(&link);
        words_free(&arguments);
    }
    record->cached = cached;
    for (size_t i = 0; i < record->part_count; i++) {
        struct part *part = &record->parts[i];
        record->compile_ns += part->compile_ns;
        if (links && record->status == 0 && setting("_PEAK_KEEP_SYMBOLS")) {
            part->object = format_text("%s/part-%d-%zu.o", slot, getpid(), i);
            record->status = copy_object(objects->items[i], part->object);
        }
        if (links)
            unlink(objects->items[i]);
    }
}

static void run_whole(struct record *record, char **arguments, const struct plan *plan,
                      const char *tree)
{
    struct words stand_in = {0};
    /* Sources that cannot be told apart all get the flags of the first that has any. */
    size_t common = record->added.count;
    for (size_t i = 0; i < record->sources.count && record->added.count == common; i++)
        if (!record->why)
            plan_add_for(plan, "source", record->sources.items[i], &record->added);
    if (record->sources.count == 1)
        plan_add_for(plan, "object", record->sources.items[0], &stand_in);
    run_command(record, arguments, plan, tree);
    if (record->status == 0 && stand_in.count > 0 && record->command->kind == COMPILE)
        record->status = copy_object(stand_in.items[0], record->command->output);
    words_free(&stand_in);
}

/* Returns only if the variant has no wrapper, or the project's build would not run it here. */
static void hand_to_wrapper(const struct record *record, char **arguments, const struct plan *plan,
                            const char *slot)
{
    const char *step = record->output          ? record->output
                       : record->sources.count ? record->sources.items[0]
                                               : "";
    char *script = format_text("%s/wrapper/run", slot);
    struct words unreached = {0}, drop = {0}, spare = {0};
    plan_add_for(plan, "spare", step, &spare);
    const char *output = record->command->output;
    if (spare.count > 0 && output && utimes(output, NULL) == 0)
        exit(0);
    plan_add_for(plan, "unreached", step, &unreached);
    plan_add_for(plan, "drop", step, &drop);
    if (drop.count > 0)
        setenv("_peak_drop", drop.items[0], 1);
    /* A spare link whose output the build removes makes a tool that it runs, perhaps from tuned
     * objects, so that one needs the choices too. */
    if ((unreached.count == 0 || spare.count > 0) && access(script, F_OK) == 0)
        wrapper_run(script, record->called, arguments);
    words_free(&unreached);
    words_free(&drop);
    words_free(&spare);
    free(script);
}

/* From here on, what the compiler itself starts is left alone. */
static void go_inside(const char *name)
{
    shim_step_aside(name);
    setenv("_PEAK_INSIDE", "1", 1);
}

static int wrap(struct record record, char **arguments, const char *slot, const char *tree)
{
    const struct command *command = record.command;
    for (size_t i = 0; i < command->sources.count; i++) {
        char *source = source_in_tree(tree, command->sources.items[i]);
        words_add(&record.sources, source);
        free(source);
    }
    char *output = command->output ? path_in_tree(tree, command->output) : NULL;
    char *plan_path = format_text("%s/plan", slot), *log = format_text("%s/log", slot);
    struct plan plan = plan_read(plan_path);
    record.output = output;
    if (!wrapper_has_run())
        hand_to_wrapper(&record, arguments, &plan, slot);
    go_inside(file_name(record.called));
    /* The compiler on PATH may be distcc under another name, whose hosts nobody has checked. */
    setenv("DISTCC_HOSTS", "localhost/64", 1);
    record.start_ns = now_ns();
    if (record.reached && !record.why && command->sources.count > 0)
        plan_add(&plan, "compile", &record.added);
    if (record.reached && !record.why && command->kind == LINK)
        plan_add(&plan, "link", &record.added);
    /* A lone source's object tells the profile its functions from those of the other inputs. */
    bool splits = split_pays(command) || setting("_PEAK_KEEP_SYMBOLS");
    struct words objects = splits ? split_objects(command) : (struct words){0};

    /* The wrapper's own compiles, such as that of an object's twin, are no steps of the build. */
    bool is_step = !setting("_peak_unlogged");
    record.refused = is_step && output && output[0] == '/' && !is_scratch(output);
    if (record.refused)
        record.status = 1;
    else if (objects.count > 0)
        run_in_parts(&record, &objects, &plan, slot, tree);
    else
        run_whole(&record, arguments, &plan, tree);
    if (is_step && command->kind == LINK && record.status == 0 && setting("_PEAK_KEEP_SYMBOLS")) {
        record.symbols = format_text("%s/linked-%d", slot, getpid());
        copy_object(command->output, record.symbols);
    }
    if (is_step && (command->kind != PREPROCESS || record.refused))
        record_append(log, tree, &record);

    for (size_t i = 0; i < record.part_count; i++)
        free(record.parts[i].object);
    free(record.parts);
    words_free(&objects);
    free(record.messages);
    free(record.symbols);
    words_free(&record.sources);
    words_free(&record.added);
    free(plan.bytes);
    free(plan_path);
    free(log);
    free(output);
    return record.status;
}

int main(int argc, char **argv)
{
    const char *name = file_name(argv[0]);
    if (strcmp(name, "peak-cc") == 0) {
        offer_help(argc, argv, usage);
        const char *folder = NULL;
        struct tool_option options[] = {{"shims", .text = &folder}, {0}};
        if (!next_option(argc, argv, options) || optind < argc)
            die("expected --shims FOLDER; see --help");
        shim_fill(folder);
        return 0;
    }
    if (strcmp(name, LTO_WRAPPER) == 0)
        return lto_stand_in(argv + 1);
    /* A launcher would serve or fetch an object without the variant's flags, so it is skipped. */
    if (is_listed(name, LAUNCHERS) && argc > 1 && argv[1][0] != '-') {
        execvp(argv[1], argv + 1);
        die("cannot run %s: %s", argv[1], strerror(errno));
    }

    char *found = shim_find(name);
    bool by_path = strchr(argv[0], '/') && !shim_is_self(argv[0]);
    char *compiler = by_path ? argv[0] : found;
    if (!compiler)
        die("%s is not on PATH; install it, or set CC", name);
    const char *slot = setting("_PEAK_SLOT"), *tree = setting("_PEAK_TREE");
    bool nested = setting("_PEAK_INSIDE");
    struct wrapping wrapping = wrapper_read(argv + 1);
    struct command command = command_parse(wrapping.own.items, wrapping.own.count);
    bool probe = !setting("_PEAK_TARGET") || command.kind == QUERY ||
                 (command.output && strcmp(command.output, "/dev/null") == 0);
    const char *left_out = setting("_PEAK_LEFT_OUT");
    if (!slot || !tree || nested || probe || (left_out && is_listed(compiler, left_out))) {
        go_inside(name);
        argv[0] = compiler;
        execv(compiler, argv);
        die("cannot run %s: %s", compiler, strerror(errno));
    }
    struct record record = {.command = &command,
                            .called = by_path ? argv[0] : name,
                            .compiler = compiler,
                            .added = wrapping.added,
                            .reached = wrapping.reached,
                            .why = wrapping.why};
    int status = wrap(record, wrapping.own.items, slot, tree);
    words_free(&wrapping.own);
    command_free(&command);
    free(found);
    return status;
}
