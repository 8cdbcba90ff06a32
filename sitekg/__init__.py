"""Where should this brand open next, and why?

import sitekg

store = sitekg.Store("sitekg-store")
sitekg.import_opensiterec(store, "chicago")
ranking = sitekg.recommend(store, "chicago", "Starbucks")
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
