this_is_not_declared();
