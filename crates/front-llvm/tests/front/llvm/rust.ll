; In the form that rustc gives for nvptx64.
target triple = "nvptx64-nvidia-cuda"

declare void @_ZN4core9panicking18panic_bounds_check17h0123456789abcdefE(i64, i64) noreturn
declare void @llvm.trap()

; expect assertion
; has `core::panicking::panic_bounds_check` is never called
define ptx_kernel void @panics(ptr %data, i64 %index) {
  %inside = icmp ult i64 %index, 8
  br i1 %inside, label %fine, label %panic
fine:
  %at = getelementptr inbounds i32, ptr %data, i64 %index
  store i32 1, ptr %at
  ret void
panic:
  call void @_ZN4core9panicking18panic_bounds_check17h0123456789abcdefE(i64 %index, i64 8)
  unreachable
}

; An optimiser may compute what it then discards.
; has inexpressible(
define ptx_kernel void @speculated(ptr %out, i32 %n) {
  %shifted = shl nsw i32 1, %n
  %small = icmp ult i32 %n, 32
  %chosen = select i1 %small, i32 %shifted, i32 0
  store i32 %chosen, ptr %out
  ret void
}

define ptx_kernel void @swaps_in_a_loop(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %a = phi <2 x i16> [ <i16 1, i16 2>, %entry ], [ %b, %loop ]
  %b = phi <2 x i16> [ <i16 3, i16 4>, %entry ], [ %a, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %n
  br i1 %more, label %loop, label %done
done:
  %word = bitcast <2 x i16> %a to i32
  %odd = trunc i32 %word to i24
  store i24 %odd, ptr %out
  %back = load i24, ptr %out
  %right = icmp eq i24 %back, 262147
  br i1 %right, label %exit, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
exit:
  ret void
}
