"""Train a PyKEEN model through sitekg, measure it, and rank with it.

python examples/train_with_sitekg.py STORE CITY BRAND
"""

import sys

import sitekg

store_path, city, brand = sys.argv[1:]
store = sitekg.Store(store_path)

for result in sitekg.benchmark(store, city, "paper", ["popularity", "kge:distmult"]):
    print(f"{result.model}: Recall@20 {result.recall_at_20:.3f}, nDCG@20 {result.ndcg_at_20:.3f}")

sitekg.train(store, city, "kge:distmult", seed=1, settings={"dimensions": 32})
for ranked in sitekg.recommend(store, city, brand, top=5, model="kge:distmult").regions:
    print(ranked.rank, ranked.region)
