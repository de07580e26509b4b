"""Averaged minibatch subgradient descent on ``sum(u_i L_i) / sum(u_i) + alpha R(W)``.

After t rows, column j moves by its batch's summed gradient times

    1 / (alpha l2 t / 2 + variance_j sqrt(d G t) / (2 delta))

where l2 is L2's share of R, d counts the columns in use, and G is the recent squared gradient on standardised
columns. That is Pegasos's step (Shalev-Shwartz, Singer and Srebro 2007) or AdaGrad's (Duchi, Hazan and Singer
2011), whichever is shorter. The model is a polynomial-decay average of the iterates (Shamir and Zhang 2013).
docs/minibatch.md lists the steps.
"""
