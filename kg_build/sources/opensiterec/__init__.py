"""The OpenSiteRec data set."""
