// This file lets a function be declared without a body.
