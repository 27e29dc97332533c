import pyarrow
import pyarrow.parquet
import pytest

import vqabench


def benchmark_with(paths, pictures):
    rows = [
        {"question": f"What is {n}?", "answer": "cat", "image": {"bytes": picture, "path": path}}
        for n, (path, picture) in enumerate(zip(paths, pictures, strict=True))
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "items.parquet")
    return vqabench.load_benchmark("items.parquet")


@pytest.mark.parametrize("again", [b"one", None])
def test_questions_on_one_picture_share_it(again):
    pictures = benchmark_with(["1.jpg", "2.jpg", "1.jpg"], [b"one", b"two", again]).pictures()
    assert {name: read() for name, read in pictures.items()} == {"1.jpg": b"one", "2.jpg": b"two"}


def test_different_pictures_under_one_name_are_refused():
    benchmark = benchmark_with(["1.jpg", "2.jpg", "1.jpg"], [b"one", b"two", b"three"])
    with pytest.raises(vqabench.VqabenchError, match=r"'1\.jpg', in row 1 and row 3"):
        benchmark.pictures()
