% Tests gpuArray's launches, memory and handles, and what it refuses.

%!function text = in_own_octave (code)
%!  command = 'octave-cli --norc --no-history --path "%s" --eval "warning off; %s"';
%!  [status, text] = system (sprintf (command, fileparts (which ("gpuNormalize")), code));
%!  assert (status, 0);
%!endfunction

%!test
%! D = gpuDevice ();
%! [x, y] = deal (gpuArray (rand (9, 5)), gpuArray (rand (1, 5, "single")));
%! before = D.KernelsLaunched;
%! t = sqrt (x .^ 2 + y .* y) - log (1 + exp (-x));
%! u = 2 * max (t, 0.5) .* (x > 0.1 & ! (y > 0.9)) / 3;
%! gather (u);
%! assert (D.KernelsLaunched - before, 1);
%! gather (u);
%! gather (sum (abs (x - y), 2));
%! assert (D.KernelsLaunched - before, 2);
%! gather (x .* rand (9, 5) + rand (9, 5) .* y + rand (9, 5));
%! assert (D.KernelsLaunched - before, 3);

% Views take no launch and no memory.
%!test
%! D = gpuDevice ();
%! G = gpuArray (rand (20, 30));
%! before = [D.KernelsLaunched, in_use()];
%! views = {G', G(:), reshape(G, 30, 20), G(2:5, end:-1:1), G(:, 3)};
%! assert ([D.KernelsLaunched, in_use()], before);

%!test
%! assert (in_use (), 0);
%! [A, B] = deal (gpuArray (ones (100, "single")), gpuArray (ones (100)));
%! assert (in_use (), 120000);
%! [C, row] = deal (A + B, B(1, :));
%! assert (in_use (), 160000);
%! clear A B
%! assert (in_use (), 40800);
%! holder = struct ("C", C);
%! clear C row
%! assert (in_use (), 40000);
%! holder = [];
%! assert (in_use (), 0);

% Each loop must stay within a few arrays, and stop compiling.
%!test
%! for body = {"x = x + 1;", "v = v - 1e-3 * x; x = x + 1e-3 * v;", "x = x + rand (8) * 0;", ...
%!             "x(2:end, 1) = x(1:end-1, 2) + k;", "x = x / 2 + v; worst = max (abs (x - v));", ...
%!             "x = sqrt (x - 0.5) + 1;", "x(x > 2) = 1; x = x + 0.25;"}
%!   rounds = merge (strcmp (body{1}, "x = x + 1;"), 10000, 1000);
%!   loop = sprintf ("for k = 1:%d, %s end", rounds / 2, body{1});
%!   [x, v] = deal (ones (8));
%!   eval ([loop, ";", loop]);
%!   wanted = x;
%!   D = gpuDevice ();
%!   reset (D);
%!   [x, v] = deal (gpuArray (ones (8)), gpuArray (ones (8)));
%!   eval (loop);
%!   before = [D.KernelsCompiled, __warpkit__("query", "peak_memory")];
%!   eval (loop);
%!   assert ({body{1}, D.KernelsCompiled, __warpkit__("query", "peak_memory")},
%!           [body, num2cell(before)]);
%!   assert (all (before <= [12, 12 * 512]), "%s: %d kernels, %d bytes", body{1}, before);
%!   assert (gather (x), wanted);
%! end

% Assigning to a part of an array that is not shared copies nothing.
%!test
%! reset (gpuDevice ());
%! G = gpuArray (zeros (100));
%! for k = 2:100
%!   G(:, k) = G(:, k - 1) + 1;
%! end
%! assert (__warpkit__ ("query", "peak_memory") < 1.1 * sizeof (G));
%! assert (gather (G), repmat (0:99, 100, 1));

%!test
%! many = arrayfun (@(k) {gpuArray([k, 1]) * 2}, 1:200);
%! total = 0;
%! for k = 1:200
%!   total = total + many{k};
%! end
%! assert (gather (total), [200 * 201, 400]);

%!test
%! D = gpuDevice ();
%! G = gpuArray (1:3) + 1;
%! before = D.KernelsLaunched;
%! wait (D);
%! assert (D.KernelsLaunched - before, 1);
%! assert (regexp (evalc ("D"), "Name: CPU simulator|Name: NVIDIA"));
%! raises ("warpkit:usage", "gpuDevice (2)", "gpuArray ()", "gpuArray (1, 2)", "[a, b] = gather (G)");
%! huge = gpuArray (ones (1e5, 1)) + ones (1, 1e5) + ones (1, 1, 1e5);
%! raises ("warpkit:outOfMemory", "huge(1)", "wait (D)");
%! clear huge
%! assert (gather (G), 2:4);

%!test
%! G = gpuArray (1:3);
%! reset (gpuDevice ());
%! H = gpuArray (4:6);
%! assert ([existsOnGPU(G), existsOnGPU(H)], [false, true]);
%! raises ("warpkit:stale", "gather (G)", "G + H", "G(1)", "G(1) = 0", "K = G; K(1) = 0", "H(:) = G",
%!         "sum (G)", "disp (G)", "if (G) end", "G++");
%! clear G
%! assert (gather (H), 4:6);

% These would clear the tests too.
%!test
%! for clearing = {"clear all", "clear -f", "clear classes", "munlock __warpkit__; clear -all"}
%!   code = ["G = gpuArray (1:3); setappdata (0, 'kept', G + 1); ", clearing{1}, ...
%!           "; printf ('%d', gather (getappdata (0, 'kept') * gpuArray (2)));"];
%!   assert (in_own_octave (code), "468");
%! end

% Octave's own formats keep a gpuArray, and the variables after it. MATLAB's cannot.
%!test
%! wanted = {single(magic (3))', [true, false], zeros(0, 3), pi, rand(2, 3, 2)};
%! [G, last] = deal (cellfun (@gpuArray, wanted, "UniformOutput", false), 7);
%! file = tempname ();
%! unwind_protect
%!   for format = {"-hdf5", "-text", "-binary", "-zip"}
%!     save (format{1}, file, "G", "last");
%!     loaded = load (file);
%!     assert (all (cellfun (@isgpuarray, loaded.G)) && loaded.last == 7);
%!     cellfun (@(got, A) assert (gather (got), A), loaded.G, wanted);
%!   end
%!   assert (in_own_octave (["load ", file, "; printf ('%d', gather (sum (G{1})))"]), "151515");
%!   H = G{1};
%!   raises ("warpkit:gather", "save ('-v4', file, 'H')", "save ('-v6', file, 'H')",
%!           "save ('-v7', file, 'G')");
%! unwind_protect_cleanup
%!   [~] = unlink (file);
%! end_unwind_protect

%!test
%! [G, A] = deal (gpuArray (magic (3)), magic (3));
%! raises ("warpkit:gather", "[G, G]", "[A; G]", "[G(1), 1]", "[[], G]", "['a', G(1)]", "[true, G(1)]",
%!         "cat (3, G, G)", "G \\ A", "A / G", "G ^ 2", "2 ^ G", "A(G)", "A(G > 1)", "G(G)",
%!         "A(1) = G(1)", "A(:) = G", "fresh(1) = G(1)", "G(4, 4) = 1", "G(:, 1) = []",
%!         "G([1, 3, 2])", "G([1, 1])", "G{1}", "G.field", "G(G > 7) = [1, 2]",
%!         "[f, e] = log2 (G)", "zeros (2, 'like', G)", "sprintf ('%d', G)", "isequal (G, A)",
%!         "arrayfun (@sin, G)", "bsxfun (@plus, G, G)", "cell2mat ({G, G})", "reshape (A, G(1), 1)",
%!         "cellfun (@(x) x(1), {G})");
%! % The interpreter refuses these by itself.
%! fail ("1:G(1)", "range");
%! fail ("G.field = 1");
%! for name = strsplit (["find nnz norm dot cross det inv eig svd chol trace diag kron repmat fft ", ...
%!                       "median mode diff cummax unique interp1 filter conv circshift tril gamma ", ...
%!                       "int32 uint8 char num2str mat2str num2cell sparse complex imag plot hist ", ...
%!                       "assert validateattributes typecast zeros rand isspace"])
%!   raises ("warpkit:gather", [name{1}, " (G)"]);
%! end
%! raises ("warpkit:gather", "G + int8 (1)", "G(1) = 'a'", "G * @sin", "G + 1i", "speye (3) * G",
%!         "hypot (G, G, G)", "xor (G, G, G)", "E = gpuArray ([]); E(:, :) = 1");
%! raises ("warpkit:type", "gpuArray (int32 (1))", "gpuArray ('a')", "gpuArray ({1})");
%! raises ("warpkit:sparse", "gpuArray (speye (2))");
%! fail ("gpuArray (1i)", "must be real");
%! assert (gather (G), A);
