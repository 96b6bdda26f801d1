// Package wit has the types and the memory that the generated bindings expect.
package wit

// Unit is the value of a result that has none.
type Unit struct{}

// The tags of an Option and of a Result.
const (
	OptionNone, ResultOk  uint8 = 0, 0
	OptionSome, ResultErr uint8 = 1, 1
)

// Option is a value that may be absent.
type Option[T any] struct {
	tag   uint8
	value T
}

func None[T any]() Option[T]        { return Option[T]{} }
func Some[T any](value T) Option[T] { return Option[T]{OptionSome, value} }

func (o Option[T]) Tag() uint8 { return o.tag }
func (o Option[T]) Some() T    { return o.value }

// Get returns the value, and whether there is one.
func (o Option[T]) Get() (T, bool) { return o.value, o.tag == OptionSome }

// Result is a value or an error.
type Result[T, E any] struct {
	tag   uint8
	value T
	err   E
}

func Ok[T, E any](value T) Result[T, E] { return Result[T, E]{value: value} }
func Err[T, E any](err E) Result[T, E]  { return Result[T, E]{tag: ResultErr, err: err} }

func (r Result[T, E]) Tag() uint8 { return r.tag }
func (r Result[T, E]) Ok() T      { return r.value }
func (r Result[T, E]) Err() E     { return r.err }

// Handle is the number of one of the host's resources, or 0 once it has been given up.
type Handle struct{ number int32 }

func MakeHandle(number int32) *Handle { return &Handle{number} }

func (h *Handle) Use() int32       { return h.number }
func (h *Handle) Set(number int32) { h.number = number }
func (h *Handle) Take() int32      { return h.TakeOrNil() }

func (h *Handle) TakeOrNil() (number int32) {
	number, h.number = h.number, 0
	return number
}
