package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weft-gpu/weft/examples/internal/progress"
)

// timeLayout sorts as text in the order of time.
const timeLayout = "2006-01-02 15:04:05.999999999"

var errUnsupported = errors.New("its type is not supported")

// readParquet gives dates, times and booleans as text, as a CSV file has them.
func readParquet(bar *progress.Bar, path string) (columns []hostColumn, err error) {
	defer func() {
		if failure := recover(); failure != nil { // arrow-go panics on some damaged files
			err = fmt.Errorf("it is damaged: %v", failure)
		}
	}()
	f, err := file.OpenParquetFile(path, false)
	if err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	defer f.Close()
	noteDurations(f)
	fields := f.MetaData().Schema
	for i := range fields.NumColumns() {
		field := fields.Column(i)
		bar.Set(f.NumRows()*int64(i)/int64(fields.NumColumns()), "")
		values, err := readField(source{f, i}, field)
		if errors.Is(err, errUnsupported) {
			log.Printf("column %q is left out: %v", field.Path(), err)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Path(), err)
		} else if int64(values.Len()) != f.NumRows() {
			return nil, fmt.Errorf("column %q has %d of the file's %d rows", field.Path(), values.Len(), f.NumRows())
		}
		columns = append(columns, hostColumn{field.Path(), values})
	}
	return columns, nil
}

// noteDurations gives the unit of durations. Parquet has them as plain integers, and only Arrow's note tells.
func noteDurations(f *file.Reader) {
	note := f.MetaData().KeyValueMetadata().FindValue("ARROW:schema")
	if note == nil {
		return
	}
	r, err := ipc.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(*note)))
	if err != nil {
		return // the columns do without it
	}
	defer r.Release()
	for _, field := range r.Schema().Fields() {
		if duration, ok := field.Type.(*arrow.DurationType); ok {
			log.Printf("column %q has durations, which are taken for whole numbers of %v", field.Name, duration.Unit)
		}
	}
}

// A source is one column of a file.
type source struct {
	file   *file.Reader
	column int
}

func readField(from source, field *schema.Column) (arrow.Array, error) {
	ints, floats := array.NewInt64Builder(memory.DefaultAllocator), array.NewFloat64Builder(memory.DefaultAllocator)
	texts := array.NewLargeStringBuilder(memory.DefaultAllocator)
	if field.MaxRepetitionLevel() > 0 { // a list or a map
		return nil, errUnsupported
	}
	switch logical := field.LogicalType().(type) {
	case schema.DateLogicalType:
		return decode(from, texts, func(days int32) string { return arrow.Date32(days).FormattedString() })
	case schema.TimestampLogicalType:
		unit := map[schema.TimeUnitType]arrow.TimeUnit{schema.TimeUnitMillis: arrow.Millisecond, schema.TimeUnitMicros: arrow.Microsecond, schema.TimeUnitNanos: arrow.Nanosecond}[logical.TimeUnit()]
		return decode(from, texts, func(ticks int64) string { return arrow.Timestamp(ticks).ToTime(unit).Format(timeLayout) })
	case schema.DecimalLogicalType:
		return readDecimals(from, floats, field.PhysicalType(), math.Pow10(int(logical.Scale())))
	case schema.IntLogicalType:
		if !logical.IsSigned() {
			return readUnsigned(from, ints, field.PhysicalType())
		}
	case schema.UUIDLogicalType:
		return decode(from, texts, func(b parquet.FixedLenByteArray) string {
			return fmt.Sprintf("%x-%x-%x-%x-%x", []byte(b[:4]), []byte(b[4:6]), []byte(b[6:8]), []byte(b[8:10]), []byte(b[10:]))
		})
	case schema.TimeLogicalType:
		return nil, errUnsupported
	}
	switch field.PhysicalType() {
	case parquet.Types.Boolean:
		return decode(from, texts, func(b bool) string { return map[bool]string{false: "False", true: "True"}[b] })
	case parquet.Types.Int32:
		return decode(from, ints, func(n int32) int64 { return int64(n) })
	case parquet.Types.Int64:
		return decode(from, ints, func(n int64) int64 { return n })
	case parquet.Types.Int96:
		return decode(from, texts, func(t parquet.Int96) string { return t.ToTime().UTC().Format(timeLayout) })
	case parquet.Types.Float:
		return decode(from, floats, widen)
	case parquet.Types.Double:
		return decode(from, floats, func(x float64) float64 { return x })
	case parquet.Types.ByteArray:
		return decode(from, texts, func(b parquet.ByteArray) string { return string(b) })
	}
	return nil, errUnsupported
}

// widen keeps a float32's decimal digits, so that its 0.1 equals the 0.1 of a condition.
func widen(x float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'g', -1, 32), 64)
	return wide
}

func readUnsigned(from source, ints *array.Int64Builder, physical parquet.Type) (arrow.Array, error) {
	if physical == parquet.Types.Int32 {
		return decode(from, ints, func(n int32) int64 { return int64(uint32(n)) })
	}
	fits := true
	values, err := decode(from, ints, func(n int64) int64 {
		fits = fits && n >= 0
		return n
	})
	if fits {
		return values, err
	}
	return decode(from, array.NewLargeStringBuilder(memory.DefaultAllocator), func(n int64) string { return strconv.FormatUint(uint64(n), 10) })
}

func readDecimals(from source, floats *array.Float64Builder, physical parquet.Type, scale float64) (arrow.Array, error) {
	bigEndian := func(b []byte) float64 {
		n := new(big.Int).SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 { // two's complement
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		x, _ := n.Float64()
		return x / scale
	}
	switch physical {
	case parquet.Types.Int32:
		return decode(from, floats, func(n int32) float64 { return float64(n) / scale })
	case parquet.Types.Int64:
		return decode(from, floats, func(n int64) float64 { return float64(n) / scale })
	case parquet.Types.ByteArray:
		return decode(from, floats, func(b parquet.ByteArray) float64 { return bigEndian(b) })
	}
	return decode(from, floats, func(b parquet.FixedLenByteArray) float64 { return bigEndian(b) })
}

// decode converts a column's values of Parquet's type P. Parquet stores no value for a null, only a lower level.
func decode[P, T any](from source, b builder[T], convert func(P) T) (arrow.Array, error) {
	const batch = 4096
	values, levels := make([]P, batch), make([]int16, batch)
	for group := range from.file.NumRowGroups() {
		chunk, err := from.file.RowGroup(group).Column(from.column)
		if err != nil {
			return nil, err
		}
		reader := chunk.(interface {
			ReadBatch(int64, []P, []int16, []int16) (int64, int, error)
		})
		present := chunk.Descriptor().MaxDefinitionLevel()
		for n := int64(1); n > 0 && err == nil && chunk.HasNext(); {
			n, _, err = reader.ReadBatch(batch, values, levels, nil)
			next := values
			for _, level := range levels[:n] {
				if level < present {
					b.AppendNull()
				} else {
					b.Append(convert(next[0]))
					next = next[1:]
				}
			}
		}
		if err := cmp.Or(err, chunk.Err(), chunk.Close()); err != nil {
			return nil, err
		}
	}
	return b.NewArray(), nil
}
