"""From a corpus's paths to its sentences with an anchor form.

`discovery` finds the files, `formats` cuts each into chunks, `shards` numbers the chunks, and
`scan` finds their passages and counts their words.
"""
