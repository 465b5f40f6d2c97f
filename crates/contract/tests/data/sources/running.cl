// Each clause that holds must leave the control flow as it is; only the last one fails.
kernel void running(void)
{
    int path = 0, i = get_local_id(0);
    if (i == 0)
        //@ assert i == 0
        if (i > 0) path += 1;
        else path += 10;
    else
        //@ assert false
        path += 100;
    //@ invariant k <= 3 && path == 10 + 1000 * k
    for (int k = 0; k < 3; k++) path += 1000;
    //@ invariant i < 2
    do i++; while (i < 2);
    //@ invariant i <= 4
    for (;;) if (++i == 5) break;
    //@ assert path == 3010 && i == 5

    //@ invariant k < 3 // fails, on the test that ends the loop
    for (int k = 0; k < 3; k++) {}
}
