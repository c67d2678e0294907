"""The playful mode: grammatical sentences in which a thing is swapped for another, or a person.

    frame:   I had to reboot [the router] twice
    filler:  ... spilled it on [my trousers]
    output:  I had to reboot  my trousers  twice

`lexicon`, `morphology` and `persons` count word statistics from a `sample` of the messages.
`analysis` uses them to score the `frames`, `fillers`, `verbs` and `lead_ins`, and `model` keeps
the best as `tables`. `search` combines them, with penalties from `usage`, and `generator`
validates the results and falls back to the coherent mode.
"""
