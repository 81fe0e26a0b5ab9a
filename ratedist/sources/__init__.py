"""What is to be coded: weighted points, or a distribution and its quadrature."""
