"""Did the product change, or the judge?"""
