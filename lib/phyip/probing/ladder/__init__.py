"""The rungs above the controls: is the law the one that the model holds, does it use it, and does it obey it?"""
