"""Put a ranker of your own in the benchmark.

python examples/own_ranker.py STORE CITY
"""

import sys

import sitekg


class CoLocation(sitekg.Ranker):
    """Score a region by the brands in it that share regions with the target brand."""

    def __init__(self, brand_regions):
        self.brand_regions = brand_regions

    @classmethod
    def fit(cls, city, seed=0, settings=None):
        # `city` excludes the test sites. Its tables are polars DataFrames.
        return cls(sitekg.Market.of(city).brand_regions.sign())

    def score(self, brands):
        """(brands, regions), by the rows of `city.brands` and `city.regions`."""
        shared = self.brand_regions[brands] @ self.brand_regions.T
        return (shared @ self.brand_regions).toarray()


store_path, city = sys.argv[1:]
for result in sitekg.benchmark(
    sitekg.Store(store_path), city, "expansion", [CoLocation], seeds=3, against="popularity"
):
    print(f"{result.model}: Recall@20 {result.recall_at_20:.3f} ± {result.recall_sd:.3f}")
