#!/usr/bin/env python3
"""Compares the example single_cell with scanpy: its genes, components, neighbours and distances.

With no input it generates counts. It then also saves them in every format, each of which must give
the same files, and spoils HDF5 files, which must be refused. That needs the feature hdf5.
"""

import argparse
import filecmp
import gzip
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

# On small inputs, compiling scanpy's loops takes far longer than interpreting them.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")

import anndata
import h5py
import numpy as np
import pandas as pd
import scanpy as sc
import scipy.io
import scipy.sparse

OPTIONS = {"genes": 60, "components": 8, "neighbors": 10, "target-sum": 5000, "clip": 4}
# Of the largest coordinate. scanpy runs in f64 here, and single_cell in f32.
TOLERANCE = 1e-4
GENES = "Gene Expression"
ARRAYS = ["pca.npy", "neighbors.npy", "distances.npy"]


def generate():
    """Cells of five kinds, one cell and one gene with no counts, and antibodies among the genes."""
    rng = np.random.default_rng(0)
    cells, features = 200, 300
    rates = np.exp(rng.normal(-1.5, 1.2, features) + rng.normal(0, 0.8, (5, features)))
    counts = rng.poisson(rates[rng.integers(0, 5, cells)] * rng.lognormal(0, 0.4, (cells, 1)))
    types = np.where(np.arange(features) % 50 == 7, "Antibody Capture", GENES)
    counts[:, types != GENES] = rng.poisson(500, (cells, (types != GENES).sum()))
    counts[3, types == GENES] = counts[:, 5] = 0
    names = [f"GENE{feature % 290}" for feature in range(features)]
    return anndata.AnnData(
        scipy.sparse.csr_matrix(counts.astype(np.float32)),
        obs=pd.DataFrame(index=[f"CELL{cell}-1" for cell in range(cells)]),
        var=pd.DataFrame({"feature_types": pd.Categorical(types)}, index=names),
    )


def only_genes(data):
    return data[:, data.var["feature_types"] == GENES].copy() if "feature_types" in data.var else data


def save_folder(path, data, old=False):
    path.mkdir()
    opener, suffix = (open, "") if old else (gzip.open, ".gz")
    with opener(path / f"matrix.mtx{suffix}", "wb") as file:
        scipy.io.mmwrite(file, data.X.T.astype(int))
    with opener(path / f"barcodes.tsv{suffix}", "wt") as file:
        file.writelines(f"{cell}\n" for cell in data.obs_names)
    with opener(path / ("genes.tsv" if old else "features.tsv.gz"), "wt") as file:
        for number, (symbol, kind) in enumerate(data.var["feature_types"].items()):
            file.write("\t".join([f"ID{number}", symbol] + [kind] * (not old)) + "\n")


def save_h5(path, data, old=False):
    def text(strings):
        return np.array(list(strings), dtype="S")

    arrays = {
        "barcodes": text(data.obs_names),
        "data": data.X.data.astype(np.int32),
        "indices": data.X.indices.astype(np.int64),
        "indptr": data.X.indptr.astype(np.int64),
        "shape": np.array(data.shape[::-1], np.int32),
        "gene_names" if old else "features/name": text(data.var_names),
    }
    if not old:
        arrays["features/feature_type"] = text(data.var["feature_types"])
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(f"{'hg19' if old else 'matrix'}/{name}", data=array, compression="gzip")


def save_all(folder, data):
    """Gives the inputs that name their genes, and those that do not."""
    genes = only_genes(data)
    save_folder(folder / "v3", data)
    save_folder(folder / "v2", genes, old=True)
    save_h5(folder / "v3.h5", data)
    save_h5(folder / "v2.h5", genes, old=True)
    data.write_h5ad(folder / "csr.h5ad")
    anndata.AnnData(data.X.tocsc(), data.obs, data.var).write_h5ad(folder / "csc.h5ad", compression="lzf")
    dense = anndata.AnnData(data.X.toarray().astype(np.int64), data.obs, data.var)
    dense.write_h5ad(folder / "dense.h5ad", compression="gzip")
    by_id = data.copy()
    by_id.var["gene_symbols"] = pd.array(data.var_names, dtype="string")
    by_id.var_names = [f"ID{number}" for number in range(data.n_vars)]
    anndata.settings.allow_write_nullable_strings = True
    by_id.write_h5ad(folder / "ids.h5ad", convert_strings_to_categoricals=False)
    named = sorted(folder.iterdir())
    scipy.io.mmwrite(folder / "lone.mtx", genes.X.T)
    scipy.io.mmwrite(folder / "array.mtx", genes.X.T.toarray())
    np.save(folder / "dense.npy", genes.X.toarray())
    return named, sorted(set(folder.iterdir()) - set(named))


def recipe(data, options):
    data = only_genes(data).copy()
    data.X = scipy.sparse.csr_matrix(data.X, dtype=np.float64).toarray()
    symbols = data.var_names
    data.var_names = [str(number) for number in range(data.n_vars)]
    sc.pp.normalize_total(data, target_sum=options["target-sum"])
    sc.pp.log1p(data)
    sc.pp.highly_variable_genes(data, n_top_genes=options["genes"])
    kept = data.var["highly_variable"].to_numpy()
    data = data[:, kept].copy()
    sc.pp.scale(data, max_value=options["clip"])
    sc.pp.pca(data, options["components"], svd_solver="full", dtype="float64")
    sc.pp.neighbors(data, options["neighbors"], method="gauss", transformer="sklearn")
    return list(symbols[kept]), data


def compare(output, data, options):
    symbols, data = recipe(data, options)
    assert (output / "genes.txt").read_text().splitlines() == symbols, "the genes differ"
    scores, neighbors, distances = (np.load(output / name) for name in ARRAYS)
    wanted = data.obsm["X_pca"]
    scale = np.abs(wanted).max()
    # scanpy leaves out the cell itself, and so any other at a distance of 0.
    graph, count = data.obsp["distances"], options["neighbors"]
    rows = [np.sort(graph[cell].data[graph[cell].data > 0]) for cell in range(data.n_obs)]
    shortest = np.array([np.pad(row, (max(count - len(row), 1), 0))[:count] for row in rows])
    pairs = {
        "components": (scores, wanted),
        "distances": (distances, shortest),
        # Where two are equally near, either is right.
        "neighbours": (np.linalg.norm(wanted[neighbors] - wanted[:, None], axis=2), shortest),
    }
    print(f"the same {len(symbols)} genes as scanpy {sc.__version__}")
    for name, (got, wanted) in pairs.items():
        np.testing.assert_allclose(got, wanted, 0, TOLERANCE * scale, equal_nan=False, err_msg=name)
        print(f"{name}: within {np.abs(got - wanted).max() / scale:.1e} of the largest coordinate")


def spoil(folder):
    """Yields bad HDF5 files, each with words that its refusal must have."""

    def replace(name, change):
        def edit(file):
            array = change(file[name][()])
            del file[name]
            file[name] = array

        return edit

    def claim(file):
        del file["matrix/data"]
        file.create_dataset("matrix/data", (10**12,), np.int32, chunks=True)

    for source, edit, words in [
        ("v3.h5", replace("matrix/barcodes", lambda x: x[1:]), "/matrix/barcodes has shape [199]"),
        ("v3.h5", replace("matrix/features/name", lambda x: x[1:]), "name has shape [299]"),
        ("v3.h5", replace("matrix/indptr", lambda x: x[::-1]), "indptr does not rise"),
        ("v3.h5", replace("matrix/indices", lambda x: x + 2**32), "out of range"),
        ("v3.h5", replace("matrix/data", lambda x: -x), "negative"),
        ("v3.h5", claim, "claims the shape [1000000000000]"),
        ("v2.h5", lambda file: file.copy("hg19", "mm10"), "2 genomes"),
        ("v2.h5", lambda file: file.pop("hg19"), "neither"),
        ("csr.h5ad", replace("X/data", lambda x: x * np.nan), "not finite"),
        ("csr.h5ad", lambda file: file["X"].attrs.create("shape", [2**30, 300]), "/obs/_index"),
        ("csr.h5ad", lambda file: file.pop("X"), "no matrix X"),
    ]:
        path = shutil.copy(folder / source, folder / f"bad-{source}")
        with h5py.File(path, "r+") as file:
            edit(file)
        yield path, words
    (folder / "cut.h5ad").write_bytes((folder / "csr.h5ad").read_bytes()[:-1000])
    yield folder / "cut.h5ad", "truncated"


def read(path):
    if path.is_dir():
        return sc.read_10x_mtx(path, make_unique=False)
    return sc.read_10x_h5(path) if path.suffix == ".h5" else sc.read_h5ad(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built example")
    parser.add_argument("input", type=Path, nargs="?", help="a Cell Ranger folder, .h5 or .h5ad")
    for name, default in OPTIONS.items():
        parser.add_argument(f"--{name}", dest=name, type=int, default=default)
    arguments = parser.parse_args()
    options = {name: getattr(arguments, name) for name in OPTIONS}
    warnings.simplefilter("ignore")

    def run(source, output, status=0):
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = [arguments.program, source, output, *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == status, f"{source}: {result.stderr}"
        return result.stderr

    with tempfile.TemporaryDirectory() as folder:
        inputs, first, other = (Path(folder, name) for name in ("inputs", "first", "other"))
        if arguments.input:
            run(arguments.input, first)
            return compare(first, read(arguments.input), options)

        inputs.mkdir()
        data = generate()
        named, unnamed = save_all(inputs, data)
        run(inputs / "v3", first)
        compare(first, data, options)
        for source in named + unnamed:
            run(source, other)
            for name in ARRAYS + ["genes.txt"] * (source in named):
                assert filecmp.cmp(first / name, other / name, False), f"{source.name}: {name} differs"
            shutil.rmtree(other)
        print(f"{len(named + unnamed)} formats give the same files")
        for count, (source, words) in enumerate(spoil(inputs), 1):
            message = run(source, other, status=1)
            assert words in message and source.name in message and not other.exists(), message
        print(f"{count} bad HDF5 files are refused")


if __name__ == "__main__":
    main()
