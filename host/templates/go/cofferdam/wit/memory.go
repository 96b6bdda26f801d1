package wit

import (
	"runtime"
	"unsafe"
)

// Allocate returns pinned memory for a value that goes to the host.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	memory := unsafe.Pointer(unsafe.SliceData(make([]uint64, size/8+1)))
	pinner.Pin(memory)
	return memory
}

// Unpin has nothing to do, because what the host writes is outside Go's heap.
func Unpin() {}

// The host writes its values here, and the WASI adapter takes its stack and state from here while the
// Go runtime is still starting. Go's allocator can serve neither: it may read the clock, which is
// forbidden during cabi_realloc. When the first block is full, others come from the runtime's own source.
var (
	firstBlock [blockBytes]byte
	block      unsafe.Pointer
	used, room uintptr
)

const blockBytes = 1 << 20

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old unsafe.Pointer, oldSize, align, size uintptr) unsafe.Pointer {
	if block == nil {
		block, room = unsafe.Pointer(&firstBlock), blockBytes
	}
	if used+align+size >= room {
		used, room = 0, align+size+blockBytes
		block = sbrk(room)
	}
	used += -(uintptr(block) + used) & (align - 1)
	memory := unsafe.Add(block, used)
	used += size
	if oldSize > 0 {
		copy(unsafe.Slice((*byte)(memory), size), unsafe.Slice((*byte)(old), oldSize))
	}
	return memory
}
