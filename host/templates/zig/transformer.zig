//! A transformer that cuts the DEBUG lines from a log.

const std = @import("std");

pub fn main(init: std.process.Init) !void {
    var in = std.Io.File.stdin().readerStreaming(init.io, &.{});
    var out = std.Io.File.stdout().writerStreaming(init.io, &.{});
    const text = try in.interface.allocRemaining(init.arena.allocator(), .unlimited);
    var lines = std.mem.tokenizeScalar(u8, text, '\n');
    while (lines.next()) |line| {
        if (std.mem.find(u8, line, " DEBUG ") == null) try out.interface.print("{s}\n", .{line});
    }
}
