"""Speed, memory and disk, beside markovify and cobe. Linux only, since it reads /proc."""
