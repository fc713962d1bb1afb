"""What the recurrent cells of Gluon and of `mx.rnn` have in common. `F` is `nd` or `sym`."""
