"""The baselines of the OpenSiteRec paper, and link prediction through PyKEEN."""
