"""A table in chunks, against a list of the same rows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gatord_py.model.chunked_table import ChunkedTable

STEP = st.tuples(st.sampled_from(["append", "constant", "drop", "read", "read the end"]), st.integers(0, 2500))


@given(st.lists(STEP, max_size=25))
def test_it_holds_what_a_list_would(steps):
    table, rows, made = ChunkedTable(value=np.int32), [], 0
    for step, number in steps:
        if step in ("append", "constant"):
            values = np.arange(made, made + number) if step == "append" else np.broadcast_to(number % 2, number)
            table.append(value=values)
            rows, made = rows + values.tolist(), made + number
        elif step == "drop":
            table.drop_first(min(number, len(rows)))
            rows = rows[number:]
        elif step == "read":
            assert table["value"].tolist() == rows
        else:
            end = table.rows_from(number, "value")
            assert (end.tolist(), end.dtype) == (rows[number:], np.int32)
        assert (len(table), table.dropped) == (len(rows), made - len(rows))
    assert table["value"].tolist() == rows


def test_the_caller_may_change_its_array_afterwards():
    table, values = ChunkedTable(value=np.int64), np.arange(5000)
    table.append(value=values)
    values[:] = 0
    assert table["value"][-1] == 4999
