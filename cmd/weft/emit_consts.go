package main

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft/internal/device"
)

// parseConsts adds the values in a list such as "rows=128,causal=true".
func parseConsts(consts map[string]string, list string) error {
	for setting := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(setting, "=")
		if name == "" || value == "" {
			return fmt.Errorf("%q is not NAME=VALUE", setting)
		}
		consts[name] = value
	}
	return nil
}

// checkConsts holds the values to their parameters' Go types, since the IR has no signs.
func checkConsts(consts map[string]string, kernels []*device.Kernel, typesOf map[*device.Kernel][]types.Type) error {
	var known []string
	for _, k := range kernels {
		for i, p := range k.IR.Params {
			if !p.Const || p.HasLength() || p.Texture {
				continue
			}
			if !slices.Contains(known, p.Name) {
				known = append(known, p.Name)
			}
			if given := consts[p.Name]; given != "" {
				if err := checkIntegers(strings.Split(given, ":"), basicsOf(typesOf[k][i])); err != nil {
					return fmt.Errorf("kernel %s: -const %s=%s: %w", k.Name, p.Name, given, err)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(consts)) {
		if known == nil {
			return fmt.Errorf("-const %s: no value is marked const, as by //weft:kernel const=%[1]s", name)
		} else if !slices.Contains(known, name) {
			return fmt.Errorf("-const %s: the values that are marked const are %v", name, known)
		}
	}
	return nil
}

// checkIntegers leaves a wrong count of texts, and the other types, to the emitter.
func checkIntegers(texts []string, basics []*types.Basic) error {
	if len(texts) != len(basics) {
		return nil
	}
	for i, t := range basics {
		var err error
		switch bits := 8 * int(types.SizesFor("gc", "amd64").Sizeof(t)); {
		case t.Info()&types.IsUnsigned != 0:
			_, err = strconv.ParseUint(texts[i], 0, bits)
		case t.Info()&types.IsInteger != 0:
			_, err = strconv.ParseInt(texts[i], 0, bits)
		}
		if err != nil {
			return fmt.Errorf("%s is no integer, or out of range for %v", texts[i], t)
		}
	}
	return nil
}

// basicsOf returns the types of a value's numbers, in order.
func basicsOf(t types.Type) (basics []*types.Basic) {
	switch t := t.Underlying().(type) {
	case *types.Array:
		return slices.Repeat(basicsOf(t.Elem()), int(t.Len()))
	case *types.Struct:
		for field := range t.Fields() {
			basics = append(basics, basicsOf(field.Type())...)
		}
	case *types.Basic:
		if t.Info()&types.IsComplex != 0 {
			return []*types.Basic{t, t}
		}
		return []*types.Basic{t}
	}
	return basics
}
