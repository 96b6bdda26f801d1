//! A distiller that lists what was asked in a chat, and how it ended.

const std = @import("std");

const Chat = struct {
    name: []const u8,
    transcript: []const struct { role: enum { user, assistant }, text: []const u8 },
};

pub fn main(init: std.process.Init) !void {
    const arena = init.arena.allocator();
    var in = std.Io.File.stdin().readerStreaming(init.io, &.{});
    var out = std.Io.File.stdout().writerStreaming(init.io, &.{});
    const json = try in.interface.allocRemaining(arena, .unlimited);
    const chat = try std.json.parseFromSliceLeaky(Chat, arena, json, .{ .ignore_unknown_fields = true });

    var summary: []const u8 = "The chat ended without an answer.";
    var requests: std.Io.Writer.Allocating = .init(arena);
    for (chat.transcript) |message| {
        var lines = std.mem.tokenizeAny(u8, message.text, "\r\n");
        const line = lines.next() orelse continue;
        switch (message.role) {
            .user => try requests.writer.print("- {s}\n", .{line}),
            .assistant => summary = line,
        }
    }
    try out.interface.print("# {s}\n\n{s}\n\n## Requests\n\n{s}", .{ chat.name, summary, requests.written() });
}
