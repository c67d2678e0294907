"""The coherent mode: joins two sentences, and ranks the joins with fitted weights.

A *join* combines two sentences at words that they share:

    head sentence:  prefix          + shared words + dropped suffix
    tail sentence:  dropped prefix  + shared words + suffix
    output:         prefix          + shared words + suffix

`search` takes a `sample` of the messages, finds `joins` in it and ranks them by `scoring`.
`generator` selects from the best joins, using `output_history` to avoid repetition.

`pairs` puts one of the `clauses`, or a join, beside a second clause, such as one of the
`reactions`. It serves `rare_seeds` and replies.
"""
