//! A tool that counts the words in files.

const std = @import("std");

pub fn main(init: std.process.Init) !u8 {
    const arena = init.arena.allocator();
    var out = std.Io.File.stdout().writerStreaming(init.io, &.{});
    const args = try init.minimal.args.toSlice(arena);
    for (args[1..]) |path| {
        const text = std.Io.Dir.cwd().readFileAlloc(init.io, path, arena, .unlimited) catch {
            std.debug.print("cannot open {s}\n", .{path});
            return 1;
        };
        var words = std.mem.tokenizeAny(u8, text, &std.ascii.whitespace);
        var count: usize = 0;
        while (words.next() != null) count += 1;
        try out.interface.print("{s} has {d} words\n", .{ path, count });
    }
    return 0;
}
