package nn

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weft-gpu/weft/internal/gradient"
	"github.com/weft-gpu/weft/tensor"
)

// Mode tells a layer such as [Dropout] what it is used for. A layer of your own may have a field of this type too.
type Mode uint8

// The modes.
const (
	Training Mode = iota
	Evaluation
)

// SetMode sets every field of type [Mode] in a model, which must be reached through a pointer or a slice.
// A graph keeps the mode that it was captured in.
func SetMode(model any, mode Mode) {
	walk(model, func(name string, v, _ reflect.Value) {
		switch {
		case v.Type() != modeType:
		case v.CanAddr():
			*(*Mode)(v.Addr().UnsafePointer()) = mode
		default:
			panic(fmt.Sprintf("nn.SetMode: %s lies in a copy of its layer or model: use a pointer to that", name))
		}
	})
}

// State returns all the tensors of a model, named as in PyTorch's state_dict, such as h.0.attn.c_attn.weight.
//
// It looks in fields, exported or not, and through pointers, slices, arrays, maps, and interfaces that have a Forward method.
// A field's name is put in snake case, unless a tag such as `nn:"ln_1"` gives another; `nn:"-"` skips the field.
// An embedded struct adds nothing to the name. A *Tensor that several fields share comes once, under the first name.
// The weight of a [Conv2D] comes as a view in PyTorch's order: [filters, channels/groups, height, width].
func State(model any) map[string]*tensor.Tensor {
	return collect("nn.State", model, func(x *tensor.Tensor, owner reflect.Value) *tensor.Tensor {
		if owner.IsValid() && owner.Type() == reflect.TypeFor[Conv2D]() && x.Rank() == 4 {
			return x.Permute(0, 3, 1, 2)
		}
		return x
	})
}

// Parameters returns those tensors of a model that take gradients, as they are, under the names that [State] gives them.
// To freeze one, delete it from the map, or put the result of [tensor.Tensor.Detach] in its field, which also saves its gradient.
func Parameters(model any) map[string]*tensor.Tensor {
	all := collect("nn.Parameters", model, func(x *tensor.Tensor, _ reflect.Value) *tensor.Tensor { return x })
	own := parameterSet(all)
	maps.DeleteFunc(all, func(_ string, x *tensor.Tensor) bool {
		// A result that has replaced its parameter stays, so that an optimiser refuses it. It would never be trained.
		sources := gradient.Sources(x)
		replaced := len(sources) > 0 && !slices.ContainsFunc(sources, func(p gradient.Param) bool { return own[p] })
		return !x.IsParam() && !replaced
	})
	return all
}

func parameterSet(tensors map[string]*tensor.Tensor) map[gradient.Param]bool {
	set := map[gradient.Param]bool{}
	for _, x := range tensors {
		if x.IsParam() {
			set[gradient.Of(x)] = true
		}
	}
	return set
}

func collect(op string, model any, present func(x *tensor.Tensor, owner reflect.Value) *tensor.Tensor) map[string]*tensor.Tensor {
	all := map[string]*tensor.Tensor{}
	walk(model, func(name string, v, owner reflect.Value) {
		if v.Type() != tensorType {
			return
		}
		x := (*tensor.Tensor)(v.UnsafePointer())
		if all[name] != nil {
			x.Context().Stream().Fail(op, fmt.Errorf("two tensors of the model are named %q: rename one with an nn tag", name))
		}
		all[name] = present(x, owner)
	})
	return all
}

var (
	tensorType = reflect.TypeFor[*tensor.Tensor]()
	modeType   = reflect.TypeFor[Mode]()
)

// A walker visits the tensors and the modes of a model. Their owner is the nearest struct.
type walker struct {
	visit func(name string, v, owner reflect.Value)
	seen  map[reference]bool
	leads map[reflect.Type]bool
}

// A reference tells pointers, maps and slices apart.
type reference struct {
	t       reflect.Type
	address uintptr
	len     int
}

func walk(model any, visit func(name string, v, owner reflect.Value)) {
	w := walker{visit, map[reference]bool{}, map[reflect.Type]bool{}}
	w.value("", reflect.ValueOf(model), reflect.Value{})
}

func (w walker) value(name string, v, owner reflect.Value) {
	if !v.IsValid() || !w.mayLead(v.Type()) || !w.isNew(v) {
		return
	}
	if v.Type() == tensorType || v.Type() == modeType {
		w.visit(name, v, owner)
		return
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		w.value(name, v.Elem(), owner)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			w.value(join(name, strconv.Itoa(i)), v.Index(i), owner)
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			w.value(join(name, fmt.Sprint(key)), v.MapIndex(key), owner)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			field, x := v.Type().Field(i), v.Field(i)
			switch tag := field.Tag.Get("nn"); {
			case tag == "-":
			case tag == "" && field.Anonymous && field.Type != tensorType:
				w.value(name, x, v)
			default:
				w.value(join(name, cmp.Or(tag, snakeCase(field.Name))), x, v)
			}
		}
	}
}

// isNew reports whether v is neither nil nor a reference that has been followed.
func (w walker) isNew(v reflect.Value) bool {
	r := reference{t: v.Type()}
	switch v.Kind() {
	case reflect.Slice:
		r.len = v.Len()
	case reflect.Pointer, reflect.Map:
	default:
		return true
	}
	r.address = v.Pointer()
	old := w.seen[r]
	w.seen[r] = true
	return !old && !v.IsNil()
}

// mayLead keeps the walk out of what else a model may hold, such as a data set or a logger that other goroutines use.
func (w walker) mayLead(t reflect.Type) bool {
	leads, known := w.leads[t]
	if !known {
		leads = holdsAny(t) || leadsToTensor(t, map[reflect.Type]bool{})
		w.leads[t] = leads
	}
	return leads
}

// holdsAny reports whether t is any, or a slice, an array or a map of it.
func holdsAny(t reflect.Type) bool {
	if k := t.Kind(); k == reflect.Slice || k == reflect.Array || k == reflect.Map {
		t = t.Elem()
	}
	return t == reflect.TypeFor[any]()
}

func leadsToTensor(t reflect.Type, seen map[reflect.Type]bool) bool {
	switch {
	case t == tensorType || t == modeType:
		return true
	case seen[t] || t.PkgPath() == tensorType.Elem().PkgPath() || t == reflect.TypeFor[Optimizer]() || t == reflect.TypeFor[Loader]():
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		_, isLayer := t.MethodByName("Forward")
		return isLayer
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return leadsToTensor(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if leadsToTensor(field.Type, seen) {
				return true
			}
		}
	}
	return false
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// snakeCase turns RunningMean into running_mean, QKVProj into qkv_proj and Conv1 into conv1.
func snakeCase(name string) string {
	var b strings.Builder
	letters := []rune(name)
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) {
			before, startsWord := letters[i-1], i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if unicode.IsLower(before) || startsWord && before != '_' {
				b.WriteByte('_')
			}
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

func sortedNames[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
