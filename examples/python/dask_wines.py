"""Checks the 178 wines of the UCI data on a local Dask cluster. Needs dask[distributed] and
scikit-learn. Run it from the folder that holds models/."""

from collections import Counter

import onnxverify
from dask.distributed import Client
from sklearn.datasets import load_wine

if __name__ == "__main__":
    wines, labels = load_wine(return_X_y=True)
    model = onnxverify.Model("models/wine.onnx")
    claims = [f"prove argmax(y) == {label}" for label in labels]
    regions = onnxverify.Region.around_each(wines, 0.25 * wines.std(axis=0), claims)
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as pool:
        results = pool.gather(pool.map(model.verify, regions, threads=1))
    print(Counter(result.verdict for result in results))
