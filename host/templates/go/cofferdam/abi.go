// Lays out the values of wit/ as the component model's canonical ABI expects them.

package cofferdam

import (
	"encoding/json"
	"strings"
	"unsafe"
)

// The host writes arguments here, and the WASI adapter takes its stack and state from here while
// the Go runtime is still starting. Go's allocator can serve neither: it may read the clock, which
// is forbidden during cabi_realloc. Pages that are never touched cost nothing.
var (
	arena     [8 << 20]byte
	arenaUsed uint32
)

// Keeps results from the collector until the host has read them. An instance serves one call.
var lent []unsafe.Pointer

//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old unsafe.Pointer, oldSize, align, size uint32) unsafe.Pointer {
	base := uint32(uintptr(unsafe.Pointer(&arena)))
	start := (base+arenaUsed+align-1)&^(align-1) - base
	if uint64(start)+uint64(size) >= uint64(len(arena)) {
		panic("the arguments are over the Go SDK's limit of 8 MiB")
	}
	arenaUsed = start + size
	if oldSize > 0 {
		copy(arena[start:arenaUsed], unsafe.Slice((*byte)(old), oldSize))
	}
	return unsafe.Pointer(&arena[start])
}

//go:wasmexport cofferdam:plugin/tool@0.1.2#describe
func describe() unsafe.Pointer {
	var specs words
	for _, tool := range tools {
		schema, err := json.Marshal(schemaOf(tool.args))
		if err != nil {
			panic(err)
		}
		specs = specs.text(tool.Name).text(tool.Description).text(string(schema)).flag(tool.ReadOnly)
	}
	return words{}.list(specs, len(tools)).lend()
}

//go:wasmexport cofferdam:plugin/tool@0.1.2#claims
func claims(name, args string) unsafe.Pointer {
	tool, err := find(name)
	if err != nil {
		return failure(err)
	}
	claimed, err := tool.Claims(args)
	if err != nil {
		return failure(err)
	}
	var items words
	for _, claim := range claimed {
		// The last word holds the flags of a `run` claim, the widest case.
		items = append(items, claim.tag).text(claim.path).flag(false)
	}
	return words{0}.list(items, len(claimed)).lend()
}

//go:wasmexport cofferdam:plugin/tool@0.1.2#call
func call(name, args string) unsafe.Pointer {
	tool, err := find(name)
	if err != nil {
		return failure(err)
	}
	text, err := tool.Call(args)
	if err != nil {
		return failure(err)
	}
	// Zeros stand for `is-error` (1 word), `exit-code` (2) and `continuation` (8).
	return append(words{0, 0}.text(text), make(words, 11)...).flag(tool.Verbatim).lend()
}

//go:wasmimport cofferdam:plugin/settings@0.1.2 get
func getSetting(key string, result unsafe.Pointer)

// Setting returns one of the user's settings for this plugin.
func Setting(key string) (value string, found bool) {
	mark := arenaUsed
	result := make(words, 3)
	getSetting(key, result.lend())
	if result[0]&0xff == 0 {
		return "", false
	}
	start := result[1] - uint32(uintptr(unsafe.Pointer(&arena)))
	value = string(arena[start : start+result[2]])
	arenaUsed = mark
	return value, true
}

func failure(err error) unsafe.Pointer {
	return words{1}.text(err.Error()).lend()
}

// words is a value under construction. Every field of the contract starts on a 32-bit boundary.
type words []uint32

func (w words) text(text string) words {
	text = strings.ToValidUTF8(text, "\uFFFD")
	data := lend(unsafe.Pointer(unsafe.StringData(text)))
	return append(w, uint32(uintptr(data)), uint32(len(text)))
}

func (w words) list(items words, count int) words {
	return append(w, uint32(uintptr(items.lend())), uint32(count))
}

func (w words) flag(set bool) words {
	if set {
		return append(w, 1)
	}
	return append(w, 0)
}

func (w words) lend() unsafe.Pointer {
	return lend(unsafe.Pointer(unsafe.SliceData(w)))
}

func lend(data unsafe.Pointer) unsafe.Pointer {
	lent = append(lent, data)
	return data
}
