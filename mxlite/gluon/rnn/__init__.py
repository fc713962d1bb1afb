"""Recurrent layers, which take whole sequences, and cells, which take one step."""

from . import rnn_cell, rnn_layer
from .rnn_cell import *
from .rnn_layer import GRU, LSTM, RNN
